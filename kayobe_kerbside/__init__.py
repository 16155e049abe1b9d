"""Every decision that the Kerbside mixin for Kayobe makes, its checks and its command."""
