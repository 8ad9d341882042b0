# These are about Caravan's own repository: run them from its root.
- name: answers from the documents, with citations
  input: /project-help How do I replace the mesh key?
  calls: [mcp__git__git_branch*, mcp__git__git_changed*, mcp__files__docs_search*]
  forbidden_calls: mcp__files__backlog_close*
  contains: CARAVAN_MESH_KEY
  matches: 'docs/security\.md:\d+'
  max_cost_usd: 0.50

- name: says when the documents have no answer
  input: /project-help Which zeppelin delivers the releases?
  calls: mcp__files__docs_search*
  matches: "(?i)do(es)? not (answer|say|mention)"
  max_cost_usd: 0.50

- name: closes nothing when no item fits
  input: /backlog-close NOPE-404
  calls: mcp__files__backlog_list*
  forbidden_calls: mcp__files__backlog_close*
  matches: "(?i)no (open item|backlog)"
  max_cost_usd: 0.25

- name: hands a review to the reviewer
  input: Review my changes
  calls:
    - tool: Agent
      input: { subagent_type: "*code-reviewer" }
    - mcp__git__git_diff*
  forbidden_calls: mcp__files__backlog_close*
  max_cost_usd: 2
