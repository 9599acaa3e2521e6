# Cofferdam's part in a remote sandbox: remote.sh VERB JOB [ARGUMENT...]
#
# It needs bash, GNU's coreutils, findutils, grep and tar, gzip and util-linux. Every verb may be repeated.
#
#   work/      the workspace
#   known      the inventory of work/ that the client has heard of
#   job-JOB/   one command's parcels, words, output and ending

verb=$1 desk=${0%/*}
job=$desk/job-$2
shift 2

# One line for each path, which changes whenever that does.
line=(-type d -printf 'd,%m %p\0' -o -printf '%y,%m,%s,%i,%T@,%C@ %p\0')

inventory() {
  find work -ignore_readdir_race -mindepth 1 "${line[@]}" | sort -z
}

# The inventory of only those paths that these files list.
lines_of() {
  { cat "$@" | xargs -0r bash -c "find \"\$@\" -maxdepth 0 ${line[*]@Q}" - 2>/dev/null || :; } | sort -zu
}

names() {
  cut -z -d ' ' -f 2- "$@" | sort -zu
}

# The processes of every job whose folder starts with $1.
processes() {
  grep -lszF "COFFERDAM_JOB=$1" /proc/[0-9]*/environ | cut -d / -f 3
}

end_processes() {
  local found
  [[ -s $1/pid ]] && kill -KILL -- "-$(<"$1/pid")"
  for _ in {1..100}; do
    found=$(processes "$1")
    [[ $found ]] || return 0
    kill -KILL $found
  done
} 2>/dev/null

# Waits up to ten seconds for a file that `run` writes.
await() {
  for _ in {1..1000}; do
    [[ -s $job/$1 || -e $job/ending ]] && return
    sleep 0.01
  done
}

# Goes on only if this verb has not been carried out, or is not being, for an earlier request.
once() {
  export LC_ALL=C
  unset TAR_OPTIONS
  set -eo pipefail
  cd "$desk"
  exec 9>lock
  flock 9
  [[ ! -e $job/$verb-done ]] || exit 0
}

push() {
  once
  if [[ $1 == bare ]]; then
    end_processes "$desk/job-" || :
    chmod -R u+rwX work 2>/dev/null || :
    rm -rf work
    mkdir work
    : >known
  fi
  find . -maxdepth 1 -name 'job-*' ! -name "${job##*/}" -exec rm -rf {} +
  cat "$job"/in.* >"$job/parcel"
  rm "$job"/in.*
  tar -xzf "$job/parcel" -C "$job" --no-same-owner --occurrence words variables setting gone sent
  lines_of "$job"/{gone,sent} >"$job/before"
  xargs -0r rm -rf -- <"$job/gone"
  tar -xzmpf "$job/parcel" --no-same-owner work
  rm "$job/parcel"
  # What was just sent is no news. What leftover processes write, even now, still is.
  { comm -z -23 known "$job/before" && lines_of "$job/sent"; } | sort -zu >"$job/known"
  mv "$job/known" known
  touch "$job"/{out,err,push-done}
}

# Output goes to files, so that a client whose stream breaks can go on where it was. Each holds up to 1 GiB.
spool() {
  ulimit -f $((1 << 20))
  exec cat >>"$job/$1" 3>&-
}

run() {
  local words variables setting status errors=4 patience=1000
  exec >/dev/null 2>&1
  mkdir "$job/started" || exit 0
  echo $$ >"$job/supervisor"
  mapfile -d '' words <"$job/words"
  mapfile -d '' variables <"$job/variables"
  mapfile -d '' setting <"$job/setting"
  mkdir -p "$desk/work/${setting[0]}" && cd "$desk/work/${setting[0]}" || exit
  [[ ${setting[2]} == true ]] && errors=3
  exec 3> >(spool out)
  echo $! >"$job/out-spool"
  exec 4> >(spool err)
  echo $! >"$job/err-spool"

  if [[ ${words[0]} == */* && -e ${words[0]} && (-d ${words[0]} || ! -x ${words[0]}) ]]; then
    status=denied
  elif ! type -P -- "${words[0]}"; then
    status=absent
  else
    (
      echo $BASHPID >"$job/pid"
      umask "${setting[1]}"
      exec env -- "${variables[@]}" "COFFERDAM_JOB=$job" setsid -- "${words[@]}" >&3 2>&$errors 3>&- 4>&-
    )
    status=$?
    ((status > 128 && status <= 192)) && end_processes "$job"
    kill -0 -- "-$(<"$job/pid")" || [[ $(processes "$job") ]] && patience=30
  fi
  exec 3>&- 4>&- </dev/null
  # A leftover process may hold the pipes open for good.
  while ((patience--)) && { kill -0 "$(<"$job/out-spool")" || kill -0 "$(<"$job/err-spool")"; }; do
    sleep 0.01
  done
  echo "$status $(processes "$desk/job-" | wc -l)" $(stat -c %s "$job"/{out,err}) >"$job/ending.partial"
  mv "$job/ending.partial" "$job/ending"
}

# Prints both streams from the offsets $1 and $2 on. The status is 0 once the command has ended, and 3 if it is lost.
follow() {
  local supervisor
  await supervisor
  supervisor=$(cat "$job/supervisor" 2>/dev/null) || exit 3
  timeout 20 tail -c "+$(($2 + 1))" -f -s 0.02 --pid "$supervisor" "$job/err" >&2 2>/dev/null &
  timeout 20 tail -c "+$(($1 + 1))" -f -s 0.02 --pid "$supervisor" "$job/out" 2>/dev/null
  wait
  kill -0 "$supervisor" 2>/dev/null && [[ ! -e $job/ending ]] && exit 4
  [[ -e $job/ending ]] || exit 3
}

signal() {
  await pid
  [[ -e $job/ending ]] || kill "-$1" -- "-$(<"$job/pid")" || kill "-$1" "$(<"$job/pid")" || :
}

# The command's next write to that stream gets SIGPIPE, and what nobody has read of it is dropped.
close() {
  [[ -e $job/ending ]] || kill -KILL "$(<"$job/$1-spool")"
  : >"$job/$1"
}

# JOB may be the start of several names.
end() {
  [[ -e $job/started ]] && await pid
  end_processes "$job"
}

# Packs what has changed, in parts of $1 bytes.
collect() {
  local lenience=()
  once
  [[ -z $(processes "$desk/job-") ]] || lenience=(--ignore-failed-read)
  inventory >"$job/known"
  comm -z -23 <(names known) <(names "$job/known") >gone
  # Status 1 is for a file that changed while it was read, which the next inventory will show.
  comm -z -13 known "$job/known" | names |
    { tar -cz --format=gnu --hard-dereference --no-recursion "${lenience[@]}" -f - gone --null -T - || (($? == 1)); } |
    split -d -a 6 -b "$1" - "$job/out."
  mv "$job/known" known
  touch "$job/collect-done"
}

"$verb" "$@"
exit
