---
# The certificate that Kerbside shows to SPICE clients. To change a setting, put it in
# kolla/config/kerbside/certificates.yml of your own config, which is merged over this file.
# Only warn_days applies to a certificate that you supply yourself.

# The subject, from DC, C, ST, L, O, OU, CN and emailAddress. Set one to null to leave it out.
# Clients compare it, so it holds no host name: renaming the cloud then leaves it as it is.
subject:
  O: OpenStack
  CN: Kerbside

# DNS names and IP addresses to cover, besides the public name and both VIPs.
extra_names: []

# How long a certificate lasts.
lifetime_days: 825

# A deploy renews the certificate when it has fewer days left than this.
renew_days: 90

# A deploy warns when any certificate of the chain has fewer days left than this.
warn_days: 30

# How long the CA's certificate lasts. It is extended, with the same key and subject, when a
# new certificate would outlive it.
ca_lifetime_days: 3650

# ec (P-256) or rsa (3072 bits). A change replaces the certificate's key, but not the CA's.
key_type: ec
