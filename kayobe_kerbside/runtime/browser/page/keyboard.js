// Keys that a browser keeps for itself, and text as a US keyboard would type it.

import { Constants } from "./spice/enums.js";
import { SpiceMiniData, SpiceMsgcKeyDown } from "./spice/spicemsg.js";

const CTRL = 0x1d, SHIFT = 0x2a, ALT = 0x38, DELETE = 0x53e0;
// An emulated keyboard has room for only a few keys.
const PAUSE_MILLISECONDS = 15;

// Each row's first scan code, and its characters without and with Shift.
const ROWS = [
  [0x02, "1234567890-=", "!@#$%^&*()_+"],
  [0x0f, "\tqwertyuiop[]\n", "\tQWERTYUIOP{}\n"],
  [0x1e, "asdfghjkl;'`", 'ASDFGHJKL:"~'],
  [0x2b, "\\zxcvbnm,./", "|ZXCVBNM<>?"],
  [0x39, " ", " "],
];
const CHORDS = new Map();
for (const [first, plain, shifted] of ROWS) {
  [...shifted].forEach((character, at) => CHORDS.set(character, [SHIFT, first + at]));
  [...plain].forEach((character, at) => CHORDS.set(character, [first + at]));
}

export function untypable(text) {
  return [...new Set(text)].filter((character) => !CHORDS.has(character));
}

export async function type(inputs, text) {
  for (const character of text) {
    press(inputs, CHORDS.get(character));
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  }
}

export function ctrlAltDel(inputs) {
  press(inputs, [CTRL, ALT, DELETE]);
}

function press(inputs, chord) {
  const released = chord.map((code) => code | (code > 0xff ? 0x8000 : 0x80)).reverse();
  chord.forEach((code) => send(inputs, Constants.SPICE_MSGC_INPUTS_KEY_DOWN, code));
  released.forEach((code) => send(inputs, Constants.SPICE_MSGC_INPUTS_KEY_UP, code));
}

function send(inputs, kind, code) {
  const message = new SpiceMiniData();
  message.build_msg(kind, Object.assign(new SpiceMsgcKeyDown(), { code }));
  if (inputs?.ws) inputs.send_msg(message);
}
