// Names only ever reach the page through textContent and value, so they stay text.
const $ = (id) => document.getElementById(id);
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const SHOWN = 50; // gallery entries; the filter finds the others

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  sessionStorage.token = given;
  history.replaceState(null, "", location.pathname);
}

async function api(path, body, headers = {}) {
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  if (body) headers["Content-Type"] = "application/json";
  const method = body ? "POST" : "GET";
  const response = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body) });
  if (response.status >= 400) throw new Error((await response.json()).error);
  return response;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const label = (person) =>
  person.name ?? (person.person_id ? `#${String(person.person_id).slice(-4)}` : "…");

// The dialog. Each action takes the name that was typed.

function ask(title, name, hint, actions) {
  $("who").textContent = title;
  $("name").value = name ?? "";
  $("hint").textContent = hint;
  $("problem").textContent = "";
  const buttons = Object.entries({ ...actions, Cancel() {} }).map(([text, act]) => {
    const onclick = async (event) => {
      event.preventDefault();
      try {
        await act($("name").value);
        $("dialog").close();
        await loadGallery();
      } catch (error) {
        $("problem").textContent = error.message;
      }
    };
    return element("button", { onclick }, text);
  });
  $("actions").replaceChildren(...buttons);
  $("dialog").showModal();
}

function askAboutTrack(person) {
  const { track_id } = person;
  ask(label(person), person.name, "A name that is already known gets today's outfit added.", {
    Enrol: (name) => api("enroll", { name, track_id }),
    Follow: () => api("follow", { track_id }),
  });
}

function askAboutEntry(entry) {
  const who = entry.person_id;
  const sure = (question) => {
    if (!confirm(question)) throw new Error("Nothing was changed.");
  };
  ask(label(entry), entry.name, "To merge, give the name of the entry that is to stay.", {
    Rename: (name) => api("rename", { who, name }),
    Follow: () => api("follow", { name: String(who) }),
    Merge(into) {
      sure(`Merge ${label(entry)} into ${into}? This cannot be undone.`);
      return api("merge", { who, into });
    },
    Forget() {
      sure(`Erase ${label(entry)}, with their pictures? This cannot be undone.`);
      return api("forget", { who });
    },
  });
}

// The picture. A track keeps its element, so that a click outlasts a frame.

const boxes = new Map();

function showFrame(frame) {
  $("picture").src = `data:image/jpeg;base64,${frame.jpeg}`;
  const gone = new Set(boxes.keys());
  for (const person of frame.people) {
    if (!gone.delete(person.track_id)) {
      boxes.set(person.track_id, element("button", { className: "box" }, element("bdi")));
      $("scene").append(boxes.get(person.track_id));
    }
    placeBox(boxes.get(person.track_id), person, frame);
  }
  for (const track of gone) {
    boxes.get(track).remove();
    boxes.delete(track);
  }
  const stage = ([name, ms]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, `${ms.toFixed(1)} ms`));
  $("stages").replaceChildren(...Object.entries(frame.ms).map(stage));
  showTarget(frame.target);
  say(`${frame.fps} frames a second, ${frame.people.length} in view`);
}

function placeBox(box, person, frame) {
  const [x1, y1, x2, y2] = person.box;
  const across = (pixels) => `${(100 * pixels) / frame.width}%`;
  const down = (pixels) => `${(100 * pixels) / frame.height}%`;
  const place = { left: across(x1), top: down(y1), width: across(x2 - x1), height: down(y2 - y1) };
  Object.assign(box.style, place);
  const colour = person.person_id ? `hsl(${person.person_id % 359} 90% 70%)` : "#bbb";
  box.style.setProperty("--colour", colour);
  box.classList.toggle("high", y1 < 0.05 * frame.height);
  box.classList.toggle("target", !!person.person_id && person.person_id === frame.target?.person_id);
  box.firstChild.textContent = label(person);
  box.onclick = () => askAboutTrack(person);
}

function showTarget(target) {
  $("following").hidden = !target;
  if (!target) return;
  const who = label(gallery.find((entry) => entry.person_id === target.person_id) ?? target);
  const degrees = Math.abs((target.bearing * 180) / Math.PI).toFixed(0);
  const where = target.visible
    ? `${target.range.toFixed(1)} m away, ${degrees}° ${target.bearing > 0 ? "left" : "right"}`
    : "lost";
  $("following").firstChild.replaceChildren("Following ", element("bdi", {}, who), `: ${where}`);
}

function say(text, trouble = false) {
  $("status").textContent = text;
  $("status").classList.toggle("trouble", trouble);
}

// The gallery.

let gallery = [];
let revision = "";

async function loadGallery() {
  const response = await api("people", undefined, { "If-None-Match": revision });
  if (response.status === 304) return;
  revision = response.headers.get("ETag");
  gallery = await response.json();
  showGallery();
}

function showGallery() {
  const wanted = $("filter").value.toLowerCase();
  const shown = gallery.filter((entry) => label(entry).toLowerCase().includes(wanted));
  $("count").textContent = gallery.length;
  $("empty").hidden = gallery.length > 0;
  $("people").replaceChildren(...shown.slice(0, SHOWN).map(entryRow));
  const names = gallery.filter((entry) => entry.name).slice(0, 1000);
  $("names").replaceChildren(...names.map((entry) => element("option", { value: entry.name })));
}

function entryRow(entry) {
  const row = $("entry").content.cloneNode(true);
  const image = row.querySelector("img");
  row.querySelector(".name").textContent = label(entry);
  row.querySelector("small").textContent = entry.enroll_again
    ? "enrol again for this model"
    : `${entry.looks} look${entry.looks === 1 ? "" : "s"}`;
  row.querySelector("button").onclick = () => askAboutEntry(entry);
  if (entry.crops) {
    api(`people/${entry.person_id}/picture`).then(async (response) => {
      image.onload = () => URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(await response.blob());
    }, console.warn);
  }
  return row;
}

// A viewer asks for the next frame only when it has shown the last, and not from a hidden tab.

async function repeat(step, ms) {
  for (;;) {
    try {
      await (document.hidden ? pause(300) : step());
      await pause(ms);
    } catch (error) {
      revision = "";
      say(error instanceof TypeError ? "No connection to the robot" : error.message, true);
      await pause(1000);
    }
  }
}

let last = 0;
repeat(async () => {
  const response = await api(`frame?after=${last}`);
  if (response.status === 204) return say("No frames come from the camera", true);
  const frame = await response.json();
  last = frame.frame;
  showFrame(frame);
}, 0);
repeat(loadGallery, 1000);
$("filter").oninput = showGallery;
$("unfollow").onclick = () => api("follow", {});
