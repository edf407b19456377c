// Node 20 makes every web stream transferable, and a provider builds seven for each model call. These cost a third.
import { TransformStream } from "web-streams-polyfill";

export { ReadableStream, TransformStream } from "web-streams-polyfill";

export class TextDecoderStream extends TransformStream {
  constructor() {
    const decoder = new TextDecoder();
    super({
      transform: (bytes, controller) => controller.enqueue(decoder.decode(bytes, { stream: true })),
      flush: (controller) => controller.enqueue(decoder.decode()),
    });
  }
}
