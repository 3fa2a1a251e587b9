# Arguments: input, output, size, then the Streaming command with its generic options.
set -e
script="python ${0%.sh}.py"
input=$1
for ((round = 0; ; round++)); do
  "${@:4}" -input "$input" -output "$2-$round" -mapper "$script map" -reducer "$script reduce"
  input=$2-$round
  grep -q GRAY "$input"/part-* || break
done
mv "$input" "$2"
