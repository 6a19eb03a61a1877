import { useEffect, useState } from 'react';

/** Takes files that are dropped anywhere on the page. Returns whether some are being dragged over it. */
export function useFileDrop(onDrop: (files: File[]) => void): boolean {
  // Moving onto a child enters it before it leaves the parent.
  const [depth, setDepth] = useState(0);
  useEffect(() => {
    const controller = new AbortController();
    const on = (name: 'dragenter' | 'dragleave' | 'dragover' | 'drop', handle: (files: File[]) => void): void =>
      addEventListener(
        name,
        (event) => {
          if (!event.dataTransfer?.types.includes('Files')) return;
          event.preventDefault();
          handle([...event.dataTransfer.files]);
        },
        { signal: controller.signal },
      );
    on('dragenter', () => setDepth((entered) => entered + 1));
    on('dragleave', () => setDepth((entered) => Math.max(0, entered - 1)));
    on('dragover', () => {});
    on('drop', (files) => {
      setDepth(0);
      onDrop(files);
    });
    return () => controller.abort();
  }, [onDrop]);
  return depth > 0;
}
