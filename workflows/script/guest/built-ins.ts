const MUTATORS = ["append", "delete", "set", "sort"] as const;

function searchParamsOf(url: URL): URLSearchParams {
  const params = new URLSearchParams(url.search);
  for (const name of MUTATORS) {
    const mutate = params[name].bind(params) as (...given: unknown[]) => void;
    params[name] = (...given: unknown[]): void => {
      mutate(...given);
      url.search = params.toString();
    };
  }
  return params;
}

/**
 * Adds built-ins that scripts expect and QuickJS lacks. QuickJS has no locales, so numbers are formatted in English.
 */
export function installPolyfills(): void {
  Object.defineProperty(URL.prototype, "searchParams", {
    get(this: URL) {
      return searchParamsOf(this);
    },
  });
  Number.prototype.toLocaleString = function (this: number): string {
    return String(Number(this.toFixed(3))).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
  };
}
