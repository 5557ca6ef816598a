// Plays the tag's ping, which the hub makes at this device's own sample rate.

import { request } from "./hub.js";

const PERIOD_S = 0.5;
const JITTER = 0.2; // of the period, as on a board, so that two tags soon stop colliding
const AHEAD_S = 0.35; // pings are timed by the audio clock, so a late timer spoils none
const LOOK_EVERY_MS = 100;

export class Pinger {
  #context = null;
  #buffer = null;
  #timer = 0;
  #nextS = 0;
  #wakeLock = null;
  #held = false;

  constructor(onChange) {
    this.onChange = onChange;
    document.addEventListener("visibilitychange", () => this.#follow());
  }

  /** "off", "playing", "paused", or "interrupted", which takes a tap to end. */
  get state() {
    if (!this.#context) return "off";
    if (this.#held || document.hidden) return "paused";
    return this.#context.state === "running" ? "playing" : "interrupted";
  }

  get keepsScreenOn() {
    return Boolean(this.#wakeLock && !this.#wakeLock.released);
  }

  /** Call it from a tap: a browser starts sound at no other time. A new context also takes up a new output's rate. */
  async start() {
    this.stop();
    if (navigator.audioSession) navigator.audioSession.type = "playback"; // or the iOS silent switch mutes it
    const context = (this.#context = new AudioContext({ latencyHint: "playback" }));
    context.onstatechange = this.onChange;
    this.#nextS = 0;
    this.#timer = setInterval(() => this.#schedule(), LOOK_EVERY_MS);
    this.#follow();
    await this.load();
  }

  /** Fetches the waveform, at the start and whenever the hub says that it has changed. */
  async load() {
    const context = this.#context;
    if (!context) return;
    this.#buffer = null;
    try {
      const samples = new Float32Array(
        await (await request(`/api/phone/ping?rate=${context.sampleRate}`)).arrayBuffer(),
      );
      if (context !== this.#context) return;
      this.#buffer = context.createBuffer(1, samples.length, context.sampleRate);
      this.#buffer.copyToChannel(samples, 0);
    } catch (error) {
      this.stop();
      throw error;
    }
  }

  stop() {
    clearInterval(this.#timer);
    this.#context?.close();
    this.#wakeLock?.release();
    this.#context = this.#buffer = this.#wakeLock = null;
    this.onChange();
  }

  /** While the site is muted, or the hub is away. */
  hold(held) {
    this.#held = held;
  }

  /** A hidden page loses its wake lock and, on iOS, its sound. Both are asked for again when it is back. */
  async #follow() {
    const context = this.#context;
    if (context && !document.hidden) {
      context.resume().catch(() => {}); // if it is refused, the state says so
      const lock = await navigator.wakeLock?.request("screen").catch(() => null);
      (context === this.#context ? this.#wakeLock : lock)?.release();
      if (context === this.#context) this.#wakeLock = lock;
    }
    this.onChange();
  }

  #schedule() {
    const context = this.#context;
    if (this.state !== "playing" || !this.#buffer || this.#nextS > context.currentTime + AHEAD_S) return;
    const startS = Math.max(this.#nextS, context.currentTime + AHEAD_S / 2);
    const source = new AudioBufferSourceNode(context, { buffer: this.#buffer });
    source.connect(context.destination);
    source.start(Math.round(startS * context.sampleRate) / context.sampleRate); // between samples it would be interpolated
    this.#nextS = startS + PERIOD_S * (1 + JITTER * (2 * Math.random() - 1));
  }
}
