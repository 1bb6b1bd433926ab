#!/usr/bin/env bash
# The script of action.yml, which sets the variables. Exits 1 if a gate fails.
set -euo pipefail

fail() {
  echo "::error::$*"
  exit 2
}

command -v gpuprof >/dev/null || fail "gpuprof is not on PATH; install it in an earlier step"
[[ -n $INPUT_COMMAND ]] || fail "the input 'command' is missing"
[[ $INPUT_NAME =~ ^[A-Za-z0-9_-]+$ ]] || fail "the input 'name' may hold only letters, digits, - and _"
[[ $INPUT_RUNS != [23] ]] || fail "that is too few runs for confidence; set 'runs' to 1, or to 4 or more"

# The recorded program has no need of it.
token=$INPUT_TOKEN
unset INPUT_TOKEN

baseline=.gpuprof/$INPUT_NAME/baseline
results=.gpuprof/$INPUT_NAME/results
summary=$results/summary.md
marker="<!-- gpuprof $INPUT_NAME -->"
declare -a profile_flags compare_flags
eval "profile_flags=($INPUT_PROFILE_FLAGS)"
eval "compare_flags=($INPUT_COMPARE_FLAGS)"
[[ $INPUT_RUNS == 1 ]] || compare_flags+=(--runs)

# Keeps the worst status, so that the summary is still posted.
status=0
judged() { "$@" || status=$(($? > status ? $? : status)); }

# One comment for each name, kept up to date.
comment() {
  local issues=repos/$GITHUB_REPOSITORY/issues earlier
  earlier=$(gh api --paginate "$issues/$PULL_REQUEST/comments" \
    --jq ".[] | select(.body | startswith(\"$marker\")) | .id") || return
  if [[ -n $earlier ]]; then
    gh api --silent -X PATCH "$issues/comments/${earlier##*$'\n'}" -F "body=@$summary"
  else
    gh api --silent -X POST "$issues/$PULL_REQUEST/comments" -F "body=@$summary"
  fi
}

rm -rf "$results"
mkdir -p "$results"
gpuprof profile --repeat "$INPUT_RUNS" -o "$results/run" "${profile_flags[@]}" -- \
  bash -eo pipefail -c "$INPUT_COMMAND"

echo "$marker" >"$summary"
against=()
if [[ -e $baseline/run.1.sqlite ]]; then
  against=(--baseline "$baseline")
  # Without --runs, several stored runs would be read as ranks.
  [[ $INPUT_RUNS != 1 ]] || against=(--baseline "$baseline/run.1.sqlite")
  judged gpuprof diff -f markdown --fail-above "$INPUT_FAIL_ABOVE" --gate "$INPUT_GATE" \
    --junit "$results/gate.xml" "${compare_flags[@]}" "${against[@]}" "$results" >>"$summary"
  judged gpuprof diff -f html -o "$results/diff.html" "${compare_flags[@]}" "${against[@]}" "$results"
else
  echo "::warning::There is no stored baseline, so nothing was compared"
  printf '### gpuprof: no baseline\n\nNothing was compared. A push to the default branch stores one.\n' >>"$summary"
fi
if [[ -n $INPUT_BUDGET ]] && ((${#against[@]} == 0)) && grep -qsE '^[^#]*_(growth|drop) *=' "$INPUT_BUDGET"; then
  printf '\nThe budget has limits that need a baseline, so it was not checked.\n' >>"$summary"
elif [[ -n $INPUT_BUDGET ]]; then
  check_flags=()
  for flag in "${compare_flags[@]}"; do [[ $flag == --whole-run* ]] || check_flags+=("$flag"); done
  judged gpuprof check -f markdown --budget "$INPUT_BUDGET" --junit "$results/budget.xml" \
    "${check_flags[@]}" "${against[@]}" "$results" >"$results/budget.md"
  # From the bold line on, it repeats the comparison.
  { echo && sed '/^\*\*/,$d' "$results/budget.md"; } >>"$summary"
fi
((status < 2)) || printf '\n**gpuprof could not finish.** The log of the job says why.\n' >>"$summary"

cat "$summary" >>"$GITHUB_STEP_SUMMARY"
if [[ -n $token && -n $PULL_REQUEST ]]; then
  GH_TOKEN=$token comment ||
    echo "::warning::The comment needs gh, and the permission 'pull-requests: write'"
fi

# Even after a failure: what has been merged is what the next change starts from.
if [[ $INPUT_UPDATE_BASELINE == true ]]; then
  rm -rf "$baseline"
  mkdir -p "$baseline"
  cp "$results"/*.sqlite "$baseline/"
  echo "baseline-updated=true" >>"$GITHUB_OUTPUT"
fi

result=pass
! grep -qs "<skipped" "$results"/*.xml || result=unsure
((${#against[@]})) || result=no-baseline
((status == 0)) || result=fail
echo "result=$result" >>"$GITHUB_OUTPUT"
exit "$status"
