version: 1
firstAdmin: ada

models:
  main:
    provider: scripted # "wardroom init" puts your own model here.

tools:
  # Stands in for a pager. Only your own team writes its alerts and runbooks, so it is trusted.
  pager: { command: [node, systems.mjs, pager], trusted: true }
  # Stands in for your hosts. Logs quote what visitors send, so they are untrusted.
  hosts: { command: [node, systems.mjs, hosts] }

agents:
  responder:
    description: Works an alert by its runbook, and asks before it restarts anything.
    model: main
    instructions: >-
      Work the open alert. List the alerts, acknowledge the one that you take, read its runbook, and then follow the
      runbook. End with the cause and what you did.
    askers: [ada, "group:oncall"]
    approvers: [ada, "group:oncall"]
    allow: [pager_*, hosts_read_logs]
    ask:
      - { name: hosts_restart, when: 'input.service != "database"', expiresInMinutes: 10 }
