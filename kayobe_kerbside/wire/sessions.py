"""What the API of sessions and its clients agree on."""

SERVICE_TYPE = "console-session"
PATH = "/v1/sessions"
# With a request for a console file this says who is asking, and the reply names the session.
TOKEN_HEADER, ID_HEADER = "X-Auth-Token", "X-Console-Session"
NEEDS_USER = "This cloud gives a console only to a known user"
# For how long ``openstack console open`` tries to get a lost console back.
RESUME_SECONDS = 120
