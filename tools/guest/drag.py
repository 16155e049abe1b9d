"""A window from which a file can be dragged, as from a file manager. It runs on ``client``."""

import sys
from pathlib import Path

import gi

gi.require_versions({"Gtk": "3.0", "Gdk": "3.0"})
from gi.repository import Gdk, Gtk  # noqa: E402

window = Gtk.Window(title="files")
button = Gtk.Button(label=sys.argv[1])
button.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
button.drag_source_add_uri_targets()
button.connect("drag-data-get", lambda *event: event[2].set_uris([Path(sys.argv[1]).as_uri()]))
window.add(button)
window.show_all()
Gtk.main()
