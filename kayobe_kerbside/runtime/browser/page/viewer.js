// spice-html5, unchanged, with what it lacks: it follows no move, fits no window, and says nothing
// of a dropped file.

import { Constants } from "./spice/enums.js";
import { handle_mousemove } from "./spice/inputs.js";
import { SpiceMainConn } from "./spice/main.js";
import { SpiceConn } from "./spice/spiceconn.js";

// It would also log in to those that it can't use. It loses hold of whichever of sound and the
// cursor comes first.
const CHANNELS = ["DISPLAY", "INPUTS", "PLAYBACK", "CURSOR"].map(
  (name) => Constants[`SPICE_CHANNEL_${name}`],
);
// QEMU asks for a sign of life every 15 s.
const SILENT_MILLISECONDS = 35_000;

// spice-html5 drops the leading zeros of an encrypted password, which fails one channel in 200.
const sendTicket = SpiceConn.prototype.send_ticket;
SpiceConn.prototype.send_ticket = function (ticket) {
  const zeros = Array(Constants.SPICE_TICKET_KEY_PAIR_LENGTH / 8 - ticket.length).fill(0);
  sendTicket.call(this, [...zeros, ...ticket]);
};

/** One login. `ended` resolves to "moved" or "lost". */
export class Viewer extends SpiceMainConn {
  hasShown = false;

  constructor(screen, password, onShown, onFile) {
    const uri = new URL("channel", location.href).href.replace(/^http/, "ws");
    super({ uri, password, screen_id: screen.id });
    this.screen = screen;
    this.onFile = onFile;
    this.ended = new Promise((resolve) => (this.end = resolve));
    this.onerror = () => this.end("lost");
    this.onagent = () => this.resizeGuest();

    const added = new MutationObserver(() => {
      if (!this.canvas) return;
      this.fit();
      this.hasShown = true;
      onShown();
    });
    const resized = new ResizeObserver(() => {
      this.fit();
      clearTimeout(this.resizing);
      this.resizing = setTimeout(() => this.resizeGuest(), 300);
    });
    const listening = new AbortController();
    added.observe(screen, { childList: true });
    resized.observe(screen);
    screen.addEventListener("mousemove", (event) => this.point(event), {
      capture: true,
      signal: listening.signal,
    });
    this.ended.then(() => {
      added.disconnect();
      resized.disconnect();
      listening.abort();
      clearTimeout(this.silence);
      clearTimeout(this.resizing);
      if (this.display) this.display.surfaces ??= [];
      this.stop();
      screen.replaceChildren();
      for (const task of Object.values(this.file_xfer_tasks)) this.file_xfer_completed(task, "cut");
    });
  }

  get canvas() {
    return this.screen.querySelector("canvas");
  }

  process_message(message) {
    clearTimeout(this.silence);
    this.silence = setTimeout(this.end, SILENT_MILLISECONDS, "lost");
    return super.process_message(message);
  }

  process_channel_message(message) {
    if (message.type === Constants.SPICE_MSG_MAIN_MIGRATE_SWITCH_HOST) {
      this.end("moved");
      return true;
    }
    if (message.type !== Constants.SPICE_MSG_MAIN_CHANNELS_LIST) {
      return super.process_channel_message(message);
    }
    const kinds = new Uint8Array(message.data, 4).filter((_, at) => at % 2 === 0);
    const wanted = CHANNELS.filter((kind) => kinds.includes(kind));
    message.data = Uint8Array.of(wanted.length, 0, 0, 0, ...wanted.flatMap((k) => [k, 0])).buffer;
    super.process_channel_message(message);
    // A move ends these before the main channel's message has been read.
    const lose = () => setTimeout(this.end, 500, "lost");
    for (const channel of [this.display, this.inputs]) if (channel) channel.onerror = lose;
    return true;
  }

  sendFile(file) {
    if (!this.agent_connected) return this.onFile("This instance has no agent to take a file.");
    // spice-html5 sends each character as one byte, and the agent reads a key file in UTF-8.
    const escaped = file.name.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");
    this.file_xfer_start(new File([file], String.fromCharCode(...new TextEncoder().encode(escaped))));
    const task = this.file_xfer_tasks[this.file_xfer_task_id - 1];
    task.name = task.progressbar_container.firstChild.data = file.name;
  }

  file_xfer_completed(task, error) {
    super.file_xfer_completed(task, error);
    this.onFile(`${task.name} ${error ? "wasn't taken, or isn't allowed here" : "has arrived"}.`);
  }

  fit() {
    const { canvas, screen } = this;
    if (!canvas) return;
    const scale = Math.min(screen.clientWidth / canvas.width, screen.clientHeight / canvas.height);
    canvas.style.width = `${Math.floor(canvas.width * scale)}px`;
  }

  /** Works where the guest has an agent. X wants multiples of eight. */
  resizeGuest() {
    const { clientWidth, clientHeight } = this.screen;
    if (this.agent_connected && clientWidth >= 640 && clientHeight >= 480) {
      this.resize_window(0, clientWidth & ~7, clientHeight & ~7, 32, 0, 0);
    }
  }

  /** Gives spice-html5 the pointer's place in the guest's pixels, and not the page's. */
  point(event) {
    const { canvas } = this;
    if (event.target !== canvas) return;
    event.stopPropagation();
    const scale = canvas.width / canvas.clientWidth;
    handle_mousemove.call(canvas, {
      offsetX: Math.round(event.offsetX * scale),
      offsetY: Math.round(event.offsetY * scale),
      pageX: event.pageX,
      pageY: event.pageY,
      preventDefault: () => event.preventDefault(),
    });
  }
}
