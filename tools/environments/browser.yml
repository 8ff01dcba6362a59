# The browser that `./dev test browser` drives. Its Python is the main environment's version.
name: browser
channels:
  - conda-forge
dependencies:
  - firefox=157
  - geckodriver
  - python=3.12
  - selenium=4
  - font-ttf-ubuntu
