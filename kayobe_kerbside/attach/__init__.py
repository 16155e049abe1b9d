"""Adding the mixin to a site's config, and taking it out again."""
