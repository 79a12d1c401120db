// Runs before a page's own scripts. The fingerprint differs once a click has done anything, also what
// leaves no trace in the document, such as to copy, to print or to point out an empty field.
(() => {
  let events = 0;
  addEventListener("invalid", () => events++, true);
  const calls = [
    [window, "print"],
    [document, "execCommand"],
    [navigator, "share"],
    [navigator.clipboard, "write"],
    [navigator.clipboard, "writeText"],
    [Element.prototype, "requestFullscreen"],
    [HTMLElement.prototype, "focus"],
    [HTMLMediaElement.prototype, "play"],
    [HTMLMediaElement.prototype, "pause"],
    [WebSocket.prototype, "send"],
  ];
  for (const [owner, name] of calls) {
    const original = owner?.[name];
    if (!original) continue;
    owner[name] = function (...values) {
      events++;
      // Nobody could close the dialog for printing.
      return name === "print" ? undefined : original.apply(this, values);
    };
  }

  const hash = (text) => {
    let sum = 0;
    for (let index = 0; index < text.length; index++) sum = (sum * 31 + text.charCodeAt(index)) | 0;
    return sum;
  };
  const orNothing = (read) => {
    try {
      return read();
    } catch {
      return "";
    }
  };
  window.codeautoFingerprint = () => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const parts = [
      events,
      location.href,
      document.documentElement.outerHTML,
      all("*").map((it) => [it.scrollTop, it.scrollLeft, it.shadowRoot?.innerHTML]),
      all("input, select, textarea").map((it) => [it.value, it.checked]),
      all("canvas").map((it) => orNothing(() => it.toDataURL())),
      orNothing(() => all(":popover-open").length),
      orNothing(() => JSON.stringify([localStorage, sessionStorage, document.cookie])),
    ];
    return hash(parts.join("\n"));
  };
})();
