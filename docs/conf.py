project = "kayobe-kerbside"
html_title = project
highlight_language = "none"
