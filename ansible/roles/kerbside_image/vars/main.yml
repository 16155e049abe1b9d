---
__kerbside_image: "{{ __kerbside.plan.image.name }}"
__kerbside_build_args: "{{ kerbside_image_build_args | combine(__kerbside.plan.image.build_args) }}"
__kerbside_context: /var/lib/kerbside/image
