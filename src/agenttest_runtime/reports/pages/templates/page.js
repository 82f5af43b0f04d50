"use strict";
const main = document.querySelector("main");
const one = (selector) => main.querySelector(selector);
const all = (selector) => [...main.querySelectorAll(selector)];
const LEAD_IN = 2; // seconds heard before the moment of a failure

const clock = (seconds) => [seconds / 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, "0")).join(":");

function reveal(entry) {
  const box = entry?.closest(".talk");
  if (box) box.scrollTop = entry.offsetTop - box.clientHeight / 3;
}

function seek(seconds) {
  const audio = one("audio");
  audio.currentTime = seconds;
  audio.play().catch(() => {}); // a browser may want a click on this page first
}

function drawWave(player, sound) {
  const bars = Math.floor(player.querySelector(".wave").clientWidth / 3), lanes = sound.numberOfChannels;
  player.querySelectorAll("path").forEach((path, lane) => {
    if (lane >= lanes) return;
    const samples = sound.getChannelData(lane), peaks = new Float32Array(bars);
    for (let at = 0; at < samples.length; at++) {
      const bar = Math.floor((at * bars) / samples.length);
      peaks[bar] = Math.max(peaks[bar], Math.abs(samples[at]));
    }
    const loudest = Math.max(0.1, ...peaks), middle = (100 * (lane + 0.5)) / lanes;
    path.setAttribute("d", Array.from(peaks, (peak, bar) => {
      const height = (44 / lanes) * (peak / loudest) ** 0.7;
      return `M${(1000 * (bar + 0.5)) / bars} ${middle - height}v${2 * height}`;
    }).join(""));
  });
}

async function startPlayer(player, play) {
  const audio = one("audio"), slider = one(".wave input"), turns = all(".turn[data-start]");
  const response = await fetch(player.dataset.sound);
  if (!response.ok) throw new Error(response.statusText);
  const blob = await response.blob();
  await new Promise((loaded, failed) => { // a seek before this would start playing from the top
    audio.onloadedmetadata = loaded;
    audio.onerror = failed;
    audio.src = URL.createObjectURL(blob);
  });
  const sound = await new OfflineAudioContext(1, 1, 8000).decodeAudioData(await blob.arrayBuffer());
  if (!player.isConnected) return;
  const across = (ms) => `${Math.min(100, ms / 10 / sound.duration)}%`;
  drawWave(player, sound);
  for (const { style, dataset } of all("[data-from]")) {
    style.left = across(dataset.from);
    style.width = across(Math.min(dataset.to, 1000 * sound.duration) - dataset.from);
  }
  const follow = () => {
    const ms = Math.round(1000 * audio.currentTime);
    slider.value = audio.currentTime;
    player.querySelector(".playhead").style.left = across(ms);
    player.querySelector(".clock").textContent = `${clock(audio.currentTime)} / ${clock(sound.duration)}`;
    for (const turn of turns) {
      const now = turn.dataset.start <= ms && ms <= turn.dataset.end;
      if (now && !turn.classList.contains("now")) reveal(turn);
      turn.classList.toggle("now", now);
    }
  };
  const glide = () => { follow(); if (!audio.paused) requestAnimationFrame(glide); };
  slider.max = sound.duration;
  slider.oninput = () => { audio.currentTime = slider.value; };
  slider.onkeydown = ({ key }) => { audio.currentTime += { ArrowLeft: -2, ArrowRight: 2 }[key] ?? 0; };
  audio.onseeking = audio.ontimeupdate = follow;
  audio.onplay = audio.onpause = () => { player.classList.toggle("playing", !audio.paused); glide(); };
  one(".play").onclick = () => (audio.paused ? audio.play() : audio.pause());
  if (audio.paused) audio.currentTime = Math.max(0, player.dataset.cue / 1000 - LEAD_IN);
  follow();
  if (play) seek(audio.currentTime);
  player.classList.add("ready");
}

// Rows past the first 200 wait in a template, where they cost no layout.
const showRest = () => one("#rest")?.replaceWith(one("#tests template").content);

function filterTests() {
  const wanted = one("#find")?.value.toLowerCase() ?? "";
  if (wanted) showRest();
  one("#tests")?.classList.toggle("filtered", Boolean(wanted));
  for (const row of all("#tests .row")) row.hidden = !row.textContent.toLowerCase().includes(wanted);
}

// Metrics mean reading every grade of a run, so the viewer asks for them only when they come into sight.
const whenNear = new IntersectionObserver(async ([{ target, isIntersecting }]) => {
  if (!isIntersecting) return;
  whenNear.unobserve(target);
  const response = await fetch(target.dataset.later);
  if (response.ok) target.innerHTML = await response.text();
}, { rootMargin: "400px" });

function prepare() {
  const local = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
  for (const time of all("time")) [time.title, time.textContent] = [time.dateTime, local.format(new Date(time.dateTime))];
  for (const part of all("[data-later]")) whenNear.observe(part);
  const player = one(".player");
  if (player) startPlayer(player, location.hash.endsWith("play")).catch(() => { player.textContent = "The recording could not be read."; });
  reveal(one(".talk .fault"));
}

main.addEventListener("input", ({ target }) => { if (target.id === "find") filterTests(); });
main.addEventListener("click", ({ target }) => {
  const { seek: ms, show } = target.closest("button")?.dataset ?? {};
  if (target.closest("#rest button")) showRest();
  if (ms) seek(ms / 1000);
  if (!show) return;
  for (const entry of all("[data-place]")) entry.classList.toggle("pointed", entry.dataset.place === show);
  one(".pointed")?.scrollIntoView({ block: "center" });
});

// A report holds its other pages as text.
const home = document.querySelector("script[id^=page-]") && main.innerHTML;
function turnPage() {
  const name = location.hash.slice(1).split("/")[0];
  if (one("audio")) URL.revokeObjectURL(one("audio").src);
  main.innerHTML = document.getElementById(`page-${name}`)?.textContent ?? home;
  for (const link of document.querySelectorAll("nav a:not(.brand)")) link.ariaCurrent = link.hash === location.hash ? "page" : null;
  scrollTo(0, 0);
  prepare();
}
if (home) addEventListener("hashchange", turnPage);
if (home && location.hash) turnPage(); else prepare();

// The viewer draws a page again when results change, and never under the user's typing.
async function keepUp() {
  const { stamp, going } = await (await fetch("/pulse")).json();
  const typing = document.activeElement.matches("select, form input") || !getSelection().isCollapsed;
  if (typing || (!going && stamp === document.body.dataset.pulse)) return;
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const scrolled = one("#tests")?.scrollTop, find = one("#find"), focused = find === document.activeElement;
  const showedAll = !one("#rest");
  main.replaceChildren(...fresh.querySelector("main").childNodes);
  if (showedAll) showRest();
  document.title = fresh.title;
  document.body.dataset.pulse = fresh.body.dataset.pulse ?? "";
  if (find) { one("#find").replaceWith(find); if (focused) find.focus(); filterTests(); }
  one("#tests")?.scrollTo(0, scrolled);
  prepare();
}
(async () => {
  while (document.body.dataset.pulse) {
    await new Promise((wake) => setTimeout(wake, 1000));
    if (!document.hidden) await keepUp().catch(() => {}); // the viewer may have been stopped
  }
})();
