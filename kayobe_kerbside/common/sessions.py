"""What the API of sessions and its clients agree on."""

SERVICE_TYPE = "console-session"
API = "/v1/"
PATH, REFUSALS, NODES = f"{API}sessions", f"{API}refusals", f"{API}nodes"
# The page that shows a desktop in a browser, and the WebSocket of each of its channels.
BROWSER, CHANNEL = "/browser/", "channel"
# For how long ``openstack console open`` tries to get a lost console back.
RESUME_SECONDS = 120

# With a request for a console file this says who is asking, and the reply names the session.
TOKEN_HEADER, ID_HEADER = "X-Auth-Token", "X-Console-Session"
LIMITS_HEADER = "X-Console-Limits"  # When the session will be ended, in words for its window.
# That request's parameters. The first names the session to displace, or is ANYONE. The second asks
# for a file that opens nothing, which leaves the URL unused.
TAKE_OVER, ANYONE, CHECK = "take_over", "any", "check"
# A refusal has its reason, and the session that the caller could take over.
REFUSAL_HEADER, OCCUPANT_HEADER = "X-Console-Refusal", "X-Console-Occupant"
IN_USE, USED_URL, REJECTED_LOGIN = "in-use", "used-url", "rejected-login"
NO_INSTANCE, PAUSED = "no-instance", "paused"
NO_PROFILE, NOT_OWNER = "no-profile", "not-owner"
# The role that, with reader, opens a project's desktops and does nothing else.
DESKTOP_ROLE = "kerbside-desktop"

# Why a session ended.
DISCONNECTED = "disconnected"  # The viewer hung up.
NETWORK_LOST = "network-lost"  # It fell silent.
GUEST_ENDED = "guest-ended"
REPLACED = "replaced"
CLOSED = "closed"
REVOKED = "revoked"
EXPIRED = "expired"
IDLE = "idle"
LEFT_BEHIND = "left-behind"  # It was to move, and didn't arrive.
TOO_LARGE = "too-large"  # Kerbside's proxy carries no message of over 16 MiB.
NODE_LOST = "node-lost"
HYPERVISOR_LOST = "hypervisor-lost"

# For each of those after which a viewer must not come back by itself, what its user is told.
OBSTACLES = {
    CLOSED: "The session was closed by {who}.",
    REPLACED: "The console has been opened somewhere else, by {who}.",
    REVOKED: "The session has ended because your access to it was withdrawn.",
    EXPIRED: "The session has lasted as long as this cloud allows it.",
    IDLE: "The session has ended because no key or pointer was used for too long.",
    TOO_LARGE: "The screen is too large for this cloud. Choose a lower resolution.",
}
