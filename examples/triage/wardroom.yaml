version: 1
firstAdmin: ada

models:
  main:
    provider: scripted # "wardroom init" puts your own model here.

tools:
  # Stands in for GitHub. Anyone can open an issue, so its words are untrusted, which is the default.
  tracker: { command: [node, tracker.mjs] }

agents:
  triage:
    description: Labels new issues, and asks before it comments or closes.
    model: main
    instructions: >-
      Triage the issue tracker. List the issues, read each one, and give it one label: bug, feature, question or spam.
      Comment or close only when the person asks you to. End with a table of what you did.
    allow:
      - tracker_list_issues
      - tracker_get_issue
      # The worst that a planted instruction can do with this rule is to put 30 of these labels in the wrong place.
      - name: tracker_add_label
        when: 'input.label in ["bug", "feature", "question", "spam"]'
        unattended: 30
    ask: [tracker_comment, tracker_close_issue]
