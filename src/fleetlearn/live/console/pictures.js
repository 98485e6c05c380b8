// Reading the robots' pictures.

const COLOUR_TOLERANCE = 70;
const FEWEST_PIXELS = 4;

/** Resolve to a bitmap, or to null if the JPEG is broken. */
export async function decode(base64) {
  try {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
  } catch {
    return null;
  }
}

/** The centre and radius of all that is near a colour, in the picture's pixels, or null. */
export function locate({ data, width }, colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  let [x, y, found] = [0, 0, 0];
  for (let pixel = 0, i = 0; i < data.length; pixel++, i += 4) {
    const distance = (data[i] - red) ** 2 + (data[i + 1] - green) ** 2 + (data[i + 2] - blue) ** 2;
    if (distance < COLOUR_TOLERANCE ** 2) {
      x += pixel % width;
      y += Math.floor(pixel / width);
      found++;
    }
  }
  if (found < FEWEST_PIXELS) return null;
  return { x: x / found + 0.5, y: y / found + 0.5, radius: Math.sqrt(found / Math.PI) };
}
