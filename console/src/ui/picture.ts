// Pictures are decoded into a canvas. They get no address, so a file that only claims to be one can
// never be opened as a page.

export async function paint(canvas: HTMLCanvasElement | null, image: Blob): Promise<void> {
  const bitmap = await createImageBitmap(image);
  if (canvas) {
    if (canvas.width !== bitmap.width) canvas.width = bitmap.width;
    if (canvas.height !== bitmap.height) canvas.height = bitmap.height;
    canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
  }
  bitmap.close();
}
