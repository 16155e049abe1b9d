// Shows a desktop, follows it when it moves, and opens it again when only the way to it was lost.

import { BareUrl, Dashboard } from "./door.js";
import { ctrlAltDel, type, untypable } from "./keyboard.js";
import { Viewer } from "./viewer.js";

// Longer than a node takes to record why a session ended.
const PAUSE_SECONDS = 3;
// A login can fail in passing, as when it meets a node that is stopping.
const FIRST_TRIES = 3;
const RETURN_SECONDS = 15;
const RESUME_SECONDS = 120;
const NOT_ADMITTED = { refusal: "The desktop service didn't admit this window. It may be full." };

const element = (id) => document.getElementById(id);
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
const now = () => Date.now() / 1000;
let viewer;

async function run(door) {
  for (let takeOver = ""; ; ) {
    tell("Opening the desktop…");
    const { refusal, occupant } = await stay(door, takeOver);
    if (!door.isReusable) return tell(refusal);
    const warning = " If you take it over, their window closes, and they can see that it was you.";
    await (occupant ? tell(refusal + warning, "Take over") : tell(refusal, "Open again"));
    takeOver = occupant ?? "";
  }
}

/** Resolves to why the desktop is no longer shown. */
async function stay(door, takeOver) {
  let session;
  for (let tries = 0; session === undefined; tries++) {
    if (tries === (door.isReusable ? FIRST_TRIES : 1)) return NOT_ADMITTED;
    await sleep(tries);
    const first = await door.open(takeOver);
    if (first.refusal) return first;
    if (await show(first)) session = first.session;
  }
  let answer = { refusal: "The connection was lost." };
  for (let tries = 0, deadline = now() + RESUME_SECONDS; now() < deadline; tries++) {
    tell(`${answer.refusal} Trying again…`);
    await sleep(PAUSE_SECONDS + Math.random() * Math.min(tries, 10));
    answer = await door.reopen(session);
    if (answer.isFinal || answer.occupant) break;
    if (answer.refusal) continue;
    if (await show(answer)) {
      [session, tries, deadline] = [answer.session, -1, now() + RESUME_SECONDS];
      answer = { refusal: "The connection was lost." };
    } else {
      answer = NOT_ADMITTED;
    }
  }
  return answer;
}

/** Shows one session through all of its moves. Resolves to whether it ever had a picture. */
async function show({ password, name }) {
  if (name) document.title = element("name").textContent = name;
  let hasShown = false;
  for (let mayReturnUntil = 0; ; ) {
    viewer = new Viewer(element("screen"), password, () => tell(""), noteFile);
    const ending = await viewer.ended;
    hasShown ||= viewer.hasShown;
    if (ending === "moved") {
      mayReturnUntil = now() + RETURN_SECONDS;
      tell("The desktop is moving…");
    } else if (viewer.hasShown || now() > mayReturnUntil) {
      return hasShown;
    } else {
      await sleep(1);
    }
  }
}

/** With no message the desktop shows. Resolves when the choice is clicked. */
function tell(message, choice = "") {
  element("notice").hidden = !message;
  element("message").textContent = message;
  element("paste").disabled = element("ctrl-alt-del").disabled = Boolean(message);
  const button = Object.assign(element("choice"), { hidden: !choice, textContent: choice });
  return new Promise((resolve) => (button.onclick = resolve));
}

function noteFile(outcome) {
  element("note").textContent = outcome;
}

function addControls() {
  // Left alone, the browser would show a dropped file in the desktop's place.
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    for (const file of viewer?.canvas ? event.dataTransfer.files : []) viewer.sendFile(file);
  };
  const refocus = () => viewer?.canvas?.focus();
  const [dialog, text] = [element("typing"), element("text")];
  element("paste").onclick = () => dialog.showModal();
  text.oninput = () => {
    const others = untypable(text.value).join(" ");
    text.setCustomValidity(others && `A US keyboard has no key for ${others}`);
  };
  dialog.onclose = () => {
    if (dialog.returnValue) type(viewer.inputs, text.value);
    text.value = dialog.returnValue = "";
    text.setCustomValidity("");
    refocus();
  };
  element("ctrl-alt-del").onclick = () => {
    ctrlAltDel(viewer.inputs);
    refocus();
  };
  element("full-screen").onclick = async () => {
    const whole = document.documentElement;
    await (document.fullscreenElement ? document.exitFullscreen() : whole.requestFullscreen());
    refocus();
  };
}

const token = new URLSearchParams(location.search).get("token");
history.replaceState(null, "", location.pathname);
addControls();
if (token) run(new BareUrl(token));
else if (parent !== window) run(new Dashboard());
else tell("This page needs a console's URL, which works once. Ask for a new console.");
