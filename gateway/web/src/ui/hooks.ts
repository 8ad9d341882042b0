import { useCallback, useEffect, useRef, useState, useSyncExternalStore } from "react";

/** The time, fresh enough for ages that are told in minutes. */
export function useNow() {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 20_000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

export function useMedia(query: string) {
  const media = matchMedia(query);
  const subscribe = (onChange: () => void) => {
    media.addEventListener("change", onChange);
    return () => media.removeEventListener("change", onChange);
  };
  return useSyncExternalStore(subscribe, () => media.matches);
}

/** `value`, once it has stopped changing. */
export function useSettled<T>(value: T) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 250);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = title ? `${title} · Caravan` : "Caravan";
  }, [title]);
}

/** An event handler that keeps its identity, so that memoized children are not drawn again for its sake. */
export function useStable<T>(handler: (event: T) => void) {
  const latest = useRef(handler);
  useEffect(() => {
    latest.current = handler;
  });
  return useCallback((event: T) => latest.current(event), []);
}
