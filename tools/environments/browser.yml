# The browser that `./dev test browser` drives. Its Python is the main environment's version.
name: browser
channels:
  - conda-forge
dependencies:
  - firefox=157
  - geckodriver=0.37
  - python=3.12
  - selenium=4.51
  # Firefox needs these even without a screen.
  - gtk3
  - alsa-lib
  - dbus
  - font-ttf-ubuntu
