# The head of an MLoop program for Hadoop Pipes. The rest of the file is a zip that Python runs.
# Bash and not sh, because dash drops variables with dots in their names.

# Pipes has no message for an error, and waits ten minutes for a worker that never connects. But when a
# container dies, YARN gives the client the end of its stderr. So a failure ends this task's own JVM.
fail() {
  printf '%s\n' "$1" >&2
  [[ $CONTAINER_ID ]] && kill -USR1 "$PPID" && sleep 1
  exit 1
}

port=${mapreduce_pipes_command_port:-$(printenv mapreduce.pipes.command.port)}
if [[ -z $port ]]; then
  echo "This is an MLoop job for Hadoop. Copy it to HDFS and give it to \`mapred pipes -program\`." >&2
  exit 2
fi
# Held open here, so that Java does not see the worker's end before this script has explained it.
exec 3<>"/dev/tcp/127.0.0.1/$port"

[[ $HOSTTYPE == "$machine"* || $(uname -m) == "$machine" ]] ||
  fail "mloop cannot start: node $HOSTNAME is $(uname -m), and the job was built for $machine. Use --platform."

unset PYTHONPATH PYTHONHOME
export PYTHONHASHSEED=0 PYTHONNOUSERSITE=1 PYTHONFAULTHANDLER=1 PYTHONUNBUFFERED=1
# YARN limits virtual memory too, and Arrow's allocator would reserve a gigabyte at a time.
export MIMALLOC_ARENA_RESERVE=64MiB
tried=
for python in "${pythons[@]}"; do
  found=$("$python" -S -c 'import sys; sys.stdout.write("%d.%d" % sys.version_info[:2])' 2>/dev/null)
  if [[ $found == "$version" ]]; then
    "$python" "$0"
    status=$?
    # Not 0, with which the job's own code might end the process.
    ((status == 99)) && exit 0
    ((status > 128)) && fail "mloop: the worker was killed by SIG$(kill -l "$status")"
    fail "mloop: the worker ended with status $status"
  fi
  tried+="${tried:+, }$python (${found:-not found})"
done
[[ $python == */mloop-environment/* ]] &&
  fail "mloop cannot start: the Python of --node-environment does not run on node $HOSTNAME as $version. One from venv-pack needs the Python that it was made from on every node; one from conda-pack does not."
fail "mloop cannot start: node $HOSTNAME has no Python $version. Tried $tried. Name one with --node-python."
