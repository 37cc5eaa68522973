// The pages work without this. It decides a card in its place, so that what was typed in others
// stays, and it keeps an open page current without moving anything on it.

const pause = 2000;
const patience = 30000;
const queue = document.querySelector("[data-queue]");
const title = document.title.replace(/^\(\d+\) /, "");

async function load(path, options) {
  const response = await fetch(location.origin + path, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { page, status: response.status };
}

// setStatus writes in the room that the card's status already has.
function setStatus(card, className, ...content) {
  const status = card.querySelector(".status");
  if (card.querySelector("form")) {
    status.style.height = `${status.getBoundingClientRect().height}px`;
  }
  status.className = className;
  status.replaceChildren(...content);
}

// replace answers the person's own click. The card keeps its drafts, and never shrinks.
function replace(card, fresh) {
  for (const field of fresh.querySelectorAll("textarea, input:not([type])")) {
    field.value = card.querySelector(`[name="${CSS.escape(field.name)}"]`)?.value ?? field.value;
  }
  if (card.querySelector("details[open]")) {
    fresh.querySelector("details")?.setAttribute("open", "");
  }
  const height = card.getBoundingClientRect().height;
  fresh.style.minHeight = `${height}px`;
  card.replaceWith(fresh);
  if (fresh.getBoundingClientRect().height > height + 1) {
    // What is below has moved, so every button waits again: see style.css.
    document.getAnimations().forEach((animation) => animation.play());
  }
}

async function refresh(card, path, options) {
  if (card.ariaBusy) return;
  card.ariaBusy = "true";
  const answer = await load(path, options).catch(() => null);
  const fresh = answer?.page.getElementById(card.id);
  card.ariaBusy = null;
  if (fresh) {
    replace(card, fresh);
    return;
  }
  const problem = answer?.page.getElementById("problem")?.textContent;
  setStatus(card, "status bad", problem ?? "The console did not answer, so this may or may not have gone through.");
}

// update is for a change that the person did not ask for. If the decision is no longer the one
// that is shown, the card's buttons stop working.
function update(card, fresh) {
  const status = fresh.querySelector(".status");
  const stale = card.dataset.state !== fresh.dataset.state;
  setStatus(card, status.className, status.textContent);
  card.dataset.version = fresh.dataset.version;
  for (const button of card.querySelectorAll("form button")) {
    button.disabled = stale;
  }
  if (stale && fresh.querySelector("form")) {
    const show = Object.assign(document.createElement("button"), { className: "show", textContent: "Changed: show it" });
    show.addEventListener("click", () => refresh(card, card.dataset.path));
    card.querySelector(".status").prepend(show);
  }
}

function count(nav) {
  const counts = nav.querySelectorAll(".count");
  document.querySelectorAll("nav .count").forEach((shown, i) => (shown.textContent = counts[i].textContent));
  document.title = nav.dataset.count === "0" ? title : `(${nav.dataset.count}) ${title}`;
}

async function poll() {
  const cards = new Map([...document.querySelectorAll("[data-path]")].map((card) => [card.id, card]));
  const query = new URLSearchParams({ queue: queue?.dataset.queue ?? "" });
  for (const { dataset } of cards.values()) {
    if (dataset.version) query.set(dataset.path, dataset.version);
  }
  const answer = await load(`/news?${query}`, { signal: AbortSignal.timeout(patience) }).catch(() => null);
  const current = answer?.status === 200;
  document.getElementById("behind").hidden = current;
  if (current) {
    count(answer.page.querySelector("nav"));
    for (const fresh of answer.page.querySelectorAll("[data-path]")) {
      const card = cards.get(fresh.id);
      if (!card) {
        queue.append(fresh);
      } else if (card.isConnected && !card.ariaBusy) {
        update(card, fresh);
      }
    }
  } else {
    document.title = `(?) ${title}`;
  }
  // After a sign-out, each further try would ask for the password.
  if (answer?.status !== 401) setTimeout(poll, pause);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  const card = form.closest("[data-path]");
  if (!card) return;
  event.preventDefault();
  const path = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  refresh(card, path, { method: "POST", body: new URLSearchParams(new FormData(form)) });
});

setTimeout(poll, pause);
