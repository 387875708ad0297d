channels: [conda-forge]
dependencies:
  - act=0.2.87
  - actionlint=1.7.12
  # Overlays need a newer bubblewrap than most distributions have.
  - sel(linux): bubblewrap=0.11.1
  - cargo-deny=0.19.0
  - cargo-nextest=0.9.132
  - cmake=4.4.4
  - go-nocgo=1.26.3
  - ninja=1.13.2
  # The ACP agents need a newer Node.js than most distributions have.
  - nodejs=22
  - python=3.12
  - sccache=0.11.0
  - pip
  - pip: [mcp==2.4.1, skills-ref==0.1.1, pytest==9.1.1, pytest-xdist==3.8.0, pytest-random-order==1.2.0]
