---
# The lab has no way to the internet, so Kerbside's image is built from its own base image and
# package mirror. A site that reaches the internet needs neither setting.
kerbside_base_image: localhost/lab/python:3
kerbside_image_build_args:
  PIP_INDEX_URL: http://client:8080
  PIP_TRUSTED_HOST: client
  SPICE_HTML5_URL: http://client:8080/spice-html5.deb

# Open the test console from outside the cloud, as a user would.
kerbside_validate_from: client
