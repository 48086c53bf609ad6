// What this browser shows to be let in. It is never a cookie, since cookies go to every port of a
// host, and with the requests of other origins.

const name = "provost.credential";

export function credential(): string | null {
  return sessionStorage.getItem(name) ?? localStorage.getItem(name);
}

/** A bridge's key ends with its `provost console`, so all tabs may share it. */
export function keepKey(key: string): void {
  forgetCredential();
  localStorage.setItem(name, key);
}

/** A token is good elsewhere too, so it stays in this tab. */
export function keepToken(token: string): void {
  forgetCredential();
  sessionStorage.setItem(name, token);
}

export function hasKey(): boolean {
  return localStorage.getItem(name) !== null;
}

export function forgetCredential(): void {
  sessionStorage.removeItem(name);
  localStorage.removeItem(name);
}
