{%- macro set_up() %}
    runs-on: '{{ runner }}'
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install topo
        run: |
          bash -eo pipefail -c {{ self::word(install) }}
{%- endmacro %}

{#- A step that has the token. It runs nothing of the project's, not even a hook. #}
{%- macro with_git() %}
        env:
          TOKEN: {{ self::OPEN }} github.token }}
        run: |
          git() {
            command git -c core.hooksPath=/dev/null -c core.fsmonitor=false \
              -c user.name=topo -c user.email=topo@localhost -c credential.helper= \
              -c "credential.helper=!f() { echo username=x-access-token; echo password=\$TOKEN; }; f" "$@"
          }
{%- endmacro %}

{#- A step that runs gates or workers. The runner takes nothing that they print for a command. #}
{%- macro with_topo() %}
        run: |
          mark=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
          echo "::stop-commands::$mark"
          trap 'echo "::$mark::"' EXIT
          topo() {
            env -u GITHUB_ENV -u GITHUB_PATH -u GITHUB_OUTPUT -u GITHUB_STATE -u GITHUB_STEP_SUMMARY \
              topo --file {{ self::word(file) }} "$@"
          }
{%- endmacro %}

{%- macro fetch_branch() %}
          git fetch --quiet origin "refs/heads/$TOPO_BRANCH"
          git checkout --quiet --force --detach FETCH_HEAD
{%- endmacro %}

{%- macro push_branch(message) %}
          git add --all
          git diff --cached --quiet || git commit --quiet --message "{{ message }}"
          git push --quiet origin "HEAD:refs/heads/$TOPO_BRANCH"
{%- endmacro %}

{%- macro drop_refs() %}
          spent=()
          while read -r ref; do spent+=("$ref"); done < "$RUNNER_TEMP/spent"
          [ ! -s "$RUNNER_TEMP/spent" ] || git push --quiet origin "${spent[@]}"
{%- endmacro %}

{%- macro find_frontier() %}
          topo verify --stale || [ $? = 1 ]
          topo frontier --pack --shard {{ shard }} --json > "$RUNNER_TEMP/frontier" || [ $? = 3 ]
{%- endmacro %}

{#- The plan is a commit message, so that the runner sees only the numbers of the shards. #}
{%- macro push_plan(wave) %}
          jq --slurpfile earlier "$RUNNER_TEMP/earlier" --argjson most {{ max_shards }} '
            ($earlier | map(.tried + .shards) | flatten) as $tried
            | (.shards | map(. - $tried | select(length > 0))) as $all
            | [range([($all | length), $most] | min) | [$all[range(.; $all | length; $most)][]]]
            | {shards: ., tried: $tried}' "$RUNNER_TEMP/frontier" > "$RUNNER_TEMP/plan"
          plan=$(git commit-tree -p HEAD "HEAD^{tree}" < "$RUNNER_TEMP/plan")
          git push --quiet --force origin "$plan:$TOPO_REFS/{{ wave }}/plan"
          jq -r '.shards | select(length > 0) | "shards=\(keys)"' "$RUNNER_TEMP/plan" >> "$GITHUB_OUTPUT"
{%- endmacro -%}

# Written by `topo workflow github`. It works up to {{ text::plural(*waves, "wave") }} of the graph, and leaves the
# result on the branch {{ branch }}. If that is not sealed, run it again: it goes on from there.
name: topo

on: workflow_dispatch

permissions: {}

concurrency:
  group: 'topo-{{ branch }}'

defaults:
  run:
    shell: bash

env:
  TOPO_BRANCH: '{{ branch }}'
  TOPO_REFS: refs/topo/{{ branch }}/{{ self::OPEN }} github.run_id }}

jobs:
  start:
    outputs:
      shards: {{ self::OPEN }} steps.push.outputs.shards }}
    {%- call set_up() %}{% endcall %}
      - name: Take up the branch, if there is one
        {%- call with_git() %}{% endcall %}
          start=$(git rev-parse HEAD)
          found=$(git ls-remote origin "refs/heads/$TOPO_BRANCH")
          [ -n "$found" ] || exit 0
          {%- call fetch_branch() %}{% endcall %}
          git merge --quiet --no-edit "$start" || {
            echo "::error::$start does not merge into $TOPO_BRANCH. Merge it by hand, or delete the branch to start afresh."
            exit 1
          }
      - name: Find the frontier
        {%- call with_topo() %}{% endcall %}
          {%- call find_frontier() %}{% endcall %}
      - name: Push the branch and the plan
        id: push
        {%- call with_git() %}{% endcall %}
          {%- call push_branch("Recheck the graph") %}{% endcall %}
          : > "$RUNNER_TEMP/earlier"
          {%- call push_plan(1) %}{% endcall %}
{%- for wave in 1..=waves %}
{%- let planner = self::planner(*wave) %}
{%- let shards = format!("needs.{0}.result == 'success' && needs.{0}.outputs.shards", planner) %}

  work-{{ wave }}:
    needs: {{ planner }}
    if: {{ self::OPEN }} !cancelled() && {{ shards }} != '' }}
    strategy:
      fail-fast: false
      matrix:
        shard: {{ self::OPEN }} fromJSON({{ shards }} || '[0]') }}
    env:
      TOPO_SHARD: {{ self::OPEN }} matrix.shard }}
    {%- call set_up() %}{% endcall %}
      {%- if needs_node %}
      - uses: actions/setup-node@v6
        with:
          node-version: 22
          package-manager-cache: false
      {%- endif %}
      {%- if needs_namespaces %}
      - name: Allow the worker's sandbox to start
        run: |
          [ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2> /dev/null)" != 1 ] ||
            sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      {%- endif %}
      {%- if let Some(script) = install_client %}
      - name: Install the worker
        run: |
          bash -eo pipefail -c {{ self::word(script) }}
      {%- endif %}
      - name: Fetch the plan
        {%- call with_git() %}{% endcall %}
          git fetch --quiet origin "$TOPO_REFS/{{ wave }}/plan"
          git checkout --quiet --force --detach FETCH_HEAD
          git log -1 --format=%B | jq -er --argjson shard "$TOPO_SHARD" '.shards[$shard][]' > "$RUNNER_TEMP/nodes"
      - name: Work the shard
        {%- if !secrets.is_empty() %}
        env:
          {%- for secret in secrets %}
          '{{ secret }}': {{ self::OPEN }} secrets.{{ secret }} }}
          {%- endfor %}
        {%- endif %}
        {%- call with_topo() %}{% endcall %}
          nodes=()
          while read -r node; do nodes+=("$node"); done < "$RUNNER_TEMP/nodes"
          topo run --yes --nodes "${nodes[@]}" --emit "$RUNNER_TEMP/patches"
          {%- for flag in run_flags %} {{ self::word(flag) }}{% endfor %}
      - name: Push the patches
        if: always()
        {%- call with_git() %}{% endcall %}
          compgen -G "$RUNNER_TEMP/patches/*.patch" > /dev/null || exit 0
          tree=$(for patch in "$RUNNER_TEMP"/patches/*.patch; do
            printf '100644 blob %s\t%s\n' "$(git hash-object -w --no-filters "$patch")" "$(basename "$patch")"
          done | git mktree)
          patches=$(git commit-tree -m "Shard $TOPO_SHARD" "$tree")
          git push --quiet --force origin "$patches:$TOPO_REFS/{{ wave }}/shards/$TOPO_SHARD"

  land-{{ wave }}:
    needs: [{{ planner }}, work-{{ wave }}]
    if: {{ self::OPEN }} !cancelled() && {{ shards }} != '' }}
    {%- if wave < waves %}
    outputs:
      shards: {{ self::OPEN }} steps.push.outputs.shards }}
    {%- endif %}
    {%- call set_up() %}{% endcall %}
      - name: Fetch the branch and the patches
        {%- call with_git() %}{% endcall %}
          {%- call fetch_branch() %}{% endcall %}
          git fetch --quiet origin "+$TOPO_REFS/{{ wave }}/*:refs/wave/*"
          git log -1 --format=%B refs/wave/plan > "$RUNNER_TEMP/earlier"
          mkdir -p "$RUNNER_TEMP/patches"
          git for-each-ref --format='%(refname:lstrip=3)' refs/wave/shards | while read -r shard; do
            git archive --prefix="$shard/" "refs/wave/shards/$shard" | tar -xf - -C "$RUNNER_TEMP/patches"
          done
      - name: Land and gate
        {%- call with_topo() %}{% endcall %}
          # What did land is kept. The seal names what did not.
          topo land "$RUNNER_TEMP/patches" || [ $? = 1 ]
          {%- if wave < waves %}
          {%- call find_frontier() %}{% endcall %}
          {%- endif %}
      - name: Push the branch{% if wave < waves %} and the next plan{% endif %}
        id: push
        {%- call with_git() %}{% endcall %}
          {%- call push_branch("Land a wave of the graph") %}{% endcall %}
          git for-each-ref --format=":$TOPO_REFS/{{ wave }}/%(refname:lstrip=2)" refs/wave/shards > "$RUNNER_TEMP/spent"
          {%- call drop_refs() %}{% endcall %}
          {%- if wave < waves %}
          {%- call push_plan(wave + 1) %}{% endcall %}
          {%- endif %}
{%- endfor %}

  seal:
    needs: [start{% for wave in 1..=waves %}, land-{{ wave }}{% endfor %}]
    if: {{ self::OPEN }} !cancelled() && needs.start.result == 'success' }}
    {%- call set_up() %}{% endcall %}
      - name: Fetch the branch
        id: fetch
        {%- call with_git() %}{% endcall %}
          {%- call fetch_branch() %}{% endcall %}
      - name: Seal
        {%- call with_topo() %}{% endcall %}
          topo seal || { topo status; exit 1; }
      - name: Push the branch
        if: {{ self::OPEN }} !cancelled() && steps.fetch.outcome == 'success' }}
        {%- call with_git() %}{% endcall %}
          {%- call push_branch("Record the last gates of the graph") %}{% endcall %}
      - name: Clear away the plans
        {%- call with_git() %}{% endcall %}
          git ls-remote origin "refs/topo/$TOPO_BRANCH/*" | awk '{ print ":" $2 }' > "$RUNNER_TEMP/spent"
          {%- call drop_refs() %}{% endcall %}
          echo "The graph is sealed on $TOPO_BRANCH. Read it, and merge it." | tee -a "$GITHUB_STEP_SUMMARY"

