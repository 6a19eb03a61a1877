/** Browsers give no clipboard to a page served over plain HTTP; there the text is offered to copy by hand. */
export function copyText(text: string): void {
  if (isSecureContext) void navigator.clipboard.writeText(text);
  else prompt('Copy this text:', text);
}
