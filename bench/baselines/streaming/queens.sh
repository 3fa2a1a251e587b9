# Arguments: input, output, size, then the Streaming command with its generic options.
set -e
script="python ${0%.sh}.py"
input=$1
for round in 1 2 3 4 5; do
  "${@:4}" -input "$input" -output "$2-$round" -mapper "$script extend $3" -reducer cat
  input=$2-$round
done
"${@:4}" -input "$input" -output "$2" -mapper "$script search $3" -reducer "$script reduce $3"
