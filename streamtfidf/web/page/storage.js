// Values that outlast a reload. Where the browser blocks its storage, they last as long as the page.

/** `store` is "sessionStorage" or "localStorage". Returns an object with `value` and `set`; null means none. */
export function remembered(store, key) {
  const attempt = (action) => {
    try {
      return action(window[store]);
    } catch {
      return null;
    }
  };
  return {
    value: attempt((storage) => storage.getItem(key)),
    set(value) {
      this.value = value;
      attempt((storage) => (value === null ? storage.removeItem(key) : storage.setItem(key, value)));
    },
  };
}
