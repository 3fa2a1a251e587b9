# Arguments: input, output, size, then the Streaming command with its generic options.
set -e
# Streaming has no sampler, so one order takes one reducer.
"${@:4}" -input "$1" -output "$2" -mapper cat -reducer cat -numReduceTasks 1
