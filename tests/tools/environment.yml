channels: [conda-forge]
dependencies:
  - act=0.2.87
  - actionlint=1.7.12
  - cargo-deny=0.19.0
  - ninja=1.13.2
  - python=3.12
  - pip
  - pip: [mcp==2.4.1, skills-ref==0.1.1]
