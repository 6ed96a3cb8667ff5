# yaml-language-server: $schema=../plan.schema.json
inputs:
  scope:
    default: the whole repository
    description: The folders or the part to audit
  focus:
    default: whatever would hurt users most
    description: What the auditors should weigh most
goal: >-
  Audit {{scope}}. Report the risks, worst first, each with its place, evidence and fix, then what was not examined.
  Weigh most: {{focus}}.
agents:
  - { id: scout, role: explorer }
  - {
      id: security,
      role: reviewer,
      guidance: &depth "Go deep on the riskiest places, not lightly over all. End with what you did not read.",
    }
  - { id: reliability, role: reviewer, guidance: *depth }
  - { id: upkeep, role: analyst, guidance: *depth }
  - { id: judge, role: critic }
operations:
  - id: map
    agent_id: scout
    instruction: >-
      Map {{scope}} in map.md, in under 150 lines: what it is for, its entry points, where outside input comes in,
      where it stores data or handles money and credentials, and how it is built, tested and released.
    outputs: [map.md]
  - id: security
    agent_id: security
    depends_on: [map]
    instruction: >-
      From ../scout/map.md, follow outside input to each query, command, path and page that it reaches. Check who is
      allowed to do what, how secrets are kept, and whether defaults are safe. Write the risks to security.md.
    outputs: [security.md]
  - id: reliability
    agent_id: reliability
    depends_on: [map]
    instruction: >-
      From ../scout/map.md, trace the main paths for wrong results and lost data: swallowed errors, races, writes
      that can be left half done, unsafe retries, and time or memory without a bound. Write the risks to
      reliability.md.
    outputs: [reliability.md]
  - id: upkeep
    agent_id: upkeep
    depends_on: [map]
    instruction: >-
      From ../scout/map.md, find what makes change unsafe: vital behaviour with no test, tests that cannot fail,
      checks that CI does not run, dependencies that are unpinned or unused, and docs that the code contradicts.
      Write the risks to upkeep.md.
    outputs: [upkeep.md]
  - id: verify
    agent_id: judge
    depends_on: [security, reliability, upkeep]
    control: true
    instruction: >-
      Check the serious findings in ../security/security.md, ../reliability/reliability.md and ../upkeep/upkeep.md
      against the code. In your reason, name those that are false, so that the report leaves them out. You judge the
      audit, not the code: approve unless a risky part in ../scout/map.md went unexamined.
synthesis: true
