version: 1
firstAdmin: ada

models:
  main:
    provider: scripted # "wardroom init" puts your own model here.

tools:
  # Stands in for the web. Its reads reach the outside world, so their arguments could carry data out.
  web: { command: [node, web.mjs], classification: public }
  reports: { command: [mcp-server-filesystem, ./reports] }

agents:
  researcher:
    description: Reads the web, and writes a report with sources.
    model: main
    instructions: >-
      Research the question. Search, fetch the pages that matter, and write one short Markdown report with its sources
      to a new file such as topic.md. End with the answer in two sentences.
    allow:
      # A query reaches only the search engine that you chose.
      - { name: web_search, unattended: 10 }
      # An address can be anyone's, so a person decides, once for the job.
      - web_fetch
      - reports_write_file
