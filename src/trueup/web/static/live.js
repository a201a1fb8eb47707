// Keeps a page current from its projects' event streams. Every page works without it.
(() => {
  const main = document.querySelector("main");
  const cursors = JSON.parse(main.dataset.streams ?? "{}");
  const LINES = ["status", "progress", "output"];
  let sources = [];
  let timer = null;
  let touched = 0;
  let leaving = false;
  const message = document.getElementById("message");
  // A refused form is answered at the address that it posted to, and a reload must not post again.
  if (message?.dataset.page) history.replaceState(null, "", message.dataset.page);
  const textOf = (part) => [...part.children].map((one) => (one.id === "message" ? "" : one.textContent)).join("");

  // Nothing may move under somebody who is deciding or typing.
  const isBusy = () =>
    main.querySelector(".confirm[open], #refused, #message dl") ||
    main.querySelector("input:focus, select:focus, textarea:focus") ||
    [...main.querySelectorAll("input, textarea")].some((one) => one.value !== one.defaultValue);

  // A chat is updated part by part, so that its next question can be typed meanwhile.
  function patch(fresh) {
    const follows = innerHeight + scrollY > document.body.scrollHeight - 80;
    for (const part of fresh.querySelectorAll("[data-live]")) {
      const old = document.getElementById(part.id);
      for (const open of old?.querySelectorAll("details[id][open]") ?? []) {
        part.querySelector(`[id="${open.id}"]`)?.setAttribute("open", "");
      }
      if (!old) main.querySelector(".transcript")?.append(part);
      else if (!old.isEqualNode(part) && !old.querySelector(".confirm[open]")) old.replaceWith(part);
    }
    if (follows && main.querySelector(".transcript")) scrollTo(0, document.body.scrollHeight);
  }

  async function refresh() {
    timer = null;
    if (Date.now() - touched < 800) return later();
    const answer = await fetch(location.href, { headers: { "Trueup-Refresh": "1" } }).catch(() => null);
    if (answer?.redirected) return location.reload();
    if (!answer?.ok || leaving) return;
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const fresh = page.querySelector("main");
    const isSame = textOf(fresh) === textOf(main);
    if (!isSame && !message?.dataset.page) message?.remove(); // it told of the page as it was
    if (main.querySelector("[data-live]")) return patch(fresh);
    if (isSame) return;
    const stale = document.querySelector("#stale p");
    stale.hidden = !isBusy();
    if (!stale.hidden) return;
    for (const open of main.querySelectorAll("details[id][open]")) {
      page.getElementById(open.id)?.setAttribute("open", "");
    }
    const stops = () => [...main.querySelectorAll("a, button, summary, [tabindex]")];
    const focused = stops().find((element) => element === document.activeElement);
    main.replaceChildren(...fresh.children);
    // The same link, or else the page: focus must never land on another button.
    const same = focused?.href && stops().find((element) => element.href === focused.href);
    if (focused) (same || main).focus({ preventScroll: true });
    arrange();
  }

  function later() {
    timer ??= setTimeout(refresh, 400);
  }

  function append(log, event) {
    if (event.number <= (log.lastElementChild?.dataset.number ?? 0)) return;
    const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    const [line, time] = ["p", "time"].map((tag) => document.createElement(tag));
    time.textContent = new Date(event.at).toLocaleTimeString("en-GB", { timeZone: log.dataset.zone });
    line.className = event.kind;
    line.dataset.number = event.number;
    line.append(time, event.text);
    log.append(line);
    if (follows) log.scrollTop = log.scrollHeight;
  }

  function hear(base, sent) {
    cursors[base] = sent.lastEventId;
    const event = JSON.parse(sent.data);
    const log = main.querySelector(".log");
    if (!LINES.includes(event.kind)) later();
    else if (log?.dataset.task === event.subject) append(log, event);
  }

  // A browser keeps six connections to a server, so a hidden tab gives its own back.
  function connect() {
    for (const source of sources) source.close();
    const bases = document.hidden ? [] : Object.keys(cursors).slice(0, 4);
    sources = bases.map((base) => {
      const source = new EventSource(`${base}/events?after=${cursors[base]}`);
      source.onmessage = (sent) => sent.data && hear(base, sent);
      source.onerror = () => source.readyState === EventSource.CLOSED && setTimeout(connect, 5000);
      return source;
    });
  }

  function arrange() {
    for (const log of main.querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
    for (const graph of main.querySelectorAll(".graph")) {
      const box = graph.querySelector(".cause, .focus").getBoundingClientRect();
      const frame = graph.getBoundingClientRect();
      graph.scrollLeft += box.x + box.width / 2 - frame.x - frame.width / 2;
    }
  }

  document.addEventListener("visibilitychange", connect);
  document.addEventListener("pointerdown", () => (touched = Date.now()));
  document.addEventListener("submit", (event) => {
    if (leaving && event.target.method === "post") return event.preventDefault();
    leaving = true;
    event.submitter?.setAttribute("aria-busy", "true");
  });
  window.addEventListener("pageshow", () => (leaving = false));
  document.addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key === "Escape") {
      for (const open of document.querySelectorAll(".confirm[open], .menu[open]")) {
        open.open = false;
        open.querySelector("summary").focus();
      }
    } else if (event.key === "Enter" && event.target.matches(".composer textarea")) {
      if (event.shiftKey || event.isComposing) return;
      event.preventDefault();
      event.target.form.querySelector("button").click();
    } else if (event.key === "/" && search && !event.target.matches("input, select")) {
      event.preventDefault();
      search.focus();
    }
  });
  if (Object.keys(cursors).length) setInterval(() => document.hidden || later(), 60_000);
  document.querySelector(".top [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  arrange();
  connect();
})();
