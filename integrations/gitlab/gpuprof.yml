# Records a program, compares it with the stored baseline, and posts the summary.
# Copy this file into your project, include it, and extend .gpuprof. See docs/ci-recipes.md.
.gpuprof:
  variables:
    BENCHMARK: ./benchmark
    RUNS: "5"
    FAIL_ABOVE: 5%
  cache:
    key: gpuprof-$CI_JOB_NAME_SLUG
    paths: [gpuprof-baseline]
    # Merge requests read what the protected branch stored.
    unprotect: true
    policy: $BASELINE_POLICY
    when: always
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: {BASELINE_POLICY: pull}
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: {BASELINE_POLICY: pull-push}
  script:
    - |
      if [ "$RUNS" -lt 4 ]; then echo "RUNS must be at least 4, for confidence."; exit 2; fi
      rm -rf gpuprof-results
      mkdir gpuprof-results
      env -u GITLAB_NOTE_TOKEN gpuprof profile --repeat "$RUNS" -o gpuprof-results/run -- sh -c "$BENCHMARK"
    - |
      status=0
      summary=gpuprof-results/summary.md
      if [ -e gpuprof-baseline/run.1.sqlite ]; then
        gpuprof diff --runs -f html -o gpuprof-results/diff.html gpuprof-baseline gpuprof-results || true
        gpuprof diff --runs -f markdown --fail-above "$FAIL_ABOVE" --junit gpuprof-results/gate.xml \
          gpuprof-baseline gpuprof-results >"$summary" || status=$?
      else
        echo "gpuprof has no baseline yet. A pipeline on the default branch stores one." >"$summary"
      fi
      [ "$status" -lt 2 ] || echo "gpuprof could not finish. The log of the job says why." >>"$summary"
      cat "$summary"
    - |
      if [ -n "${GITLAB_NOTE_TOKEN:-}" ] && [ -n "${CI_MERGE_REQUEST_IID:-}" ]; then
        printf 'PRIVATE-TOKEN: %s' "$GITLAB_NOTE_TOKEN" |
          curl --fail --silent --show-error --output /dev/null --header @- --data-urlencode "body@$summary" \
            "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes" ||
          echo "The summary could not be posted."
      fi
    - |
      if [ "$BASELINE_POLICY" = pull-push ]; then
        rm -rf gpuprof-baseline
        mkdir gpuprof-baseline
        cp gpuprof-results/*.sqlite gpuprof-baseline/
      fi
      exit "$status"
  artifacts:
    when: always
    paths: [gpuprof-results]
    reports:
      junit: gpuprof-results/gate.xml
