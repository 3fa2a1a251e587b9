# Arguments: input, output, size, then the Streaming command with its generic options.
set -e
script="python ${0%.sh}.py"
"${@:4}" -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat \
  -input "$1" -output "$2" -mapper "$script map" -reducer "$script reduce"
