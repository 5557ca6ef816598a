// Floor plans as pictures: read from a file or from the hub, and made ready to draw.

import { h } from "./dom.js";
import { Refusal, request } from "./hub.js";

const LONGEST_SIDE_PX = 2400; // sharp on a desktop, within a phone's memory, and small enough for the hub as a PNG
const DOWNLOAD_PATIENCE_MS = 60_000;

/** Any picture that the browser can read, redrawn on white. That drops its metadata, and any script in an SVG. */
export async function readPlan(blob) {
  const image = h("img", { src: URL.createObjectURL(blob) });
  try {
    await image.decode();
  } catch {
    throw new Refusal("This is not a picture that the browser can read. Choose a PNG, JPEG, WebP or SVG file.");
  } finally {
    URL.revokeObjectURL(image.src);
  }
  const fitting = LONGEST_SIDE_PX / Math.max(image.naturalWidth, image.naturalHeight);
  const shrink = blob.type.startsWith("image/svg") ? fitting : Math.min(fitting, 1);
  const [width, height] = [image.naturalWidth, image.naturalHeight].map((side) => Math.ceil(side * shrink));
  const context = h("canvas", { width, height }).getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, width, height);
  context.drawImage(image, 0, 0, width, height);
  return context.canvas;
}

export async function fetchPlan(floor) {
  const response = await request(`/api/image?floor=${encodeURIComponent(floor)}`, {}, DOWNLOAD_PATIENCE_MS);
  return readPlan(await response.blob());
}

const negatives = new WeakMap();

export function negativeOf(picture) {
  if (!negatives.has(picture)) {
    const context = h("canvas", { width: picture.width, height: picture.height }).getContext("2d");
    context.drawImage(picture, 0, 0);
    Object.assign(context, { globalCompositeOperation: "difference", fillStyle: "#fff" });
    context.fillRect(0, 0, picture.width, picture.height);
    negatives.set(picture, context.canvas);
  }
  return negatives.get(picture);
}

/** The lower left and upper right corners, in metres. */
export function planBounds({ picture, corner, width_m }) {
  return [corner, [corner[0] + width_m, corner[1] + (width_m * picture.height) / picture.width]];
}
