export class Uploader {
  readonly #device: GPUDevice;
  constructor(device: GPUDevice) {
    this.#device = device;
  }
  write(target: GPUBuffer, offset: number, bytes: Uint8Array): void {
    this.#device.queue.writeBuffer(target, offset, bytes);
  }
  reset(): void {}
}
