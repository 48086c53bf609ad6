// Runs first in the main world of every document, once a CDP client has been attached. It takes
// away the ways to cookies that Chromium has no switch for.
(() => {
  const { apply, defineProperty, deleteProperty, ownKeys } = Reflect;
  /** @type {Record<string, any>} */
  const global = globalThis;

  /** @type {(owner: object, name: string, value: unknown) => void} */
  const fix = (owner, name, value) => {
    defineProperty(owner, name, { get: () => value, set() {}, configurable: true });
  };

  fix(Document.prototype, "cookie", "");
  // The site's requests still have them.
  fix(Navigator.prototype, "cookieEnabled", true);

  // A page that ran earlier may hold such objects.
  for (const name of ["CookieStore", "CookieStoreManager", "CookieChangeEvent"]) {
    const prototype = global[name]?.prototype ?? {};
    for (const key of ownKeys(prototype)) deleteProperty(prototype, key);
    deleteProperty(global, name);
  }
  deleteProperty(global, "cookieStore");
  deleteProperty(global, "documentPictureInPicture");

  // A service worker has a cookieStore of its own.
  if (global.ServiceWorkerContainer) {
    const reason = "no service worker is registered in a browser that has had a CDP client";
    global.ServiceWorkerContainer.prototype.register = () =>
      Promise.reject(new DOMException(reason, "SecurityError"));
  }

  // The way past the warning about a bad certificate.
  if (location.protocol === "chrome-error:") {
    deleteProperty(global, "certificateErrorPageController");
    defineProperty(global, "certificateErrorPageController", { value: undefined });
  }

  // While a new window waits for this script, a second call could get it by its name.
  for (const owner of [global, Document.prototype]) {
    const open = owner.open;
    /** @this {unknown} @param {unknown[]} all */
    owner.open = function (...all) {
      const opened = apply(open, this, all);
      try {
        return "cookieStore" in opened || opened.document.cookie !== "" ? null : opened;
      } catch {
        // It is no window, or is another origin's.
        return opened;
      }
    };
  }
})();
