"""What the mixin does through OpenStack's APIs, with openstacksdk."""
