import "maplibre-gl/dist/maplibre-gl.css";

import type { FeatureCollection, MultiPolygon, Polygon, Position } from "geojson";
import {
  LngLatBounds,
  Map as MapLibre,
  Marker,
  NavigationControl,
  setWorkerUrl,
  type GeoJSONSource,
  type LngLatLike,
  type StyleSpecification,
} from "maplibre-gl";
import workerUrl from "maplibre-gl/dist/maplibre-gl-worker.mjs?url";
import { useEffect, useRef, useState } from "react";
import { feature } from "topojson-client";
import worldUrl from "world-atlas/countries-50m.json?url";
import { t } from "../../i18n";
import { colour, isDark, watchTheme } from "../../ui/theme";
import type { Itinerary } from "./itinerary";
import { near, placesOf, routeOf, unbroken, type Pin } from "./route";

setWorkerUrl(workerUrl);

const setting = (name: string) => document.querySelector<HTMLMetaElement>(`meta[property="map:${name}"]`)?.content;
const TILES = setting("tiles");
const FIT = { padding: { top: 50, bottom: 40, left: 60, right: 85 }, maxZoom: TILES ? 12 : 5.5, animate: false };
const NOTHING: FeatureCollection = { type: "FeatureCollection", features: [] };

/** The package cuts its shapes for a globe, so rings that cross the date line are joined up for a flat map. */
async function loadCountries(): Promise<MultiPolygon> {
  const world = (await (await fetch(worldUrl)).json()) as Parameters<typeof feature>[0];
  const { features } = feature(world, "countries") as unknown as FeatureCollection<Polygon | MultiPolygon>;
  const polygons = features.flatMap(({ geometry }) =>
    geometry.type === "Polygon" ? [geometry.coordinates] : geometry.coordinates,
  );
  return {
    type: "MultiPolygon",
    coordinates: polygons.map((rings) => rings.map((ring) => unbroken(ring, rings[0]?.[0]))),
  };
}

/** The coastlines lie under the tiles, and so show wherever there are none. */
function styleOf(route: FeatureCollection, land: MultiPolygon | FeatureCollection): StyleSpecification {
  return {
    version: 8,
    transition: { duration: 0 },
    sources: {
      land: { type: "geojson", data: land },
      route: { type: "geojson", data: route },
      ...(TILES && { tiles: { type: "raster", tiles: [TILES], tileSize: 256 } }),
    },
    layers: [
      { id: "sea", type: "background", paint: { "background-color": colour("sea") } },
      { id: "land", type: "fill", source: "land", paint: { "fill-color": colour("land") } },
      { id: "borders", type: "line", source: "land", paint: { "line-color": colour("edge"), "line-width": 0.6 } },
      ...(TILES ? [{ id: "tiles", type: "raster", source: "tiles" } as const] : []),
      {
        id: "route",
        type: "line",
        source: "route",
        layout: { "line-cap": "round" },
        paint: { "line-color": colour("accent"), "line-width": 2.5 },
      },
    ],
  };
}

function markerOf({ name, at, isTown }: Pin) {
  const element = Object.assign(document.createElement("div"), { className: isTown ? "pin town" : "pin", title: name });
  if (isTown) element.append(Object.assign(document.createElement("span"), { textContent: name }));
  element.role = "img";
  element.ariaLabel = name;
  return new Marker({ element }).setLngLat(at as LngLatLike);
}

/** Puts each label above its pin, or below it if that is taken, or else hides it until the map is zoomed in. */
function spread(labels: HTMLElement[]) {
  const taken = labels.flatMap((label) => label.parentElement?.getBoundingClientRect() ?? []);
  for (const label of labels) {
    for (label.className of ["above", "below", "crowded"]) {
      const box = label.getBoundingClientRect();
      if (taken.some((it) => it.left < box.right && box.left < it.right && it.top < box.bottom && box.top < it.bottom))
        continue;
      taken.push(box);
      break;
    }
  }
}

function boundsOf(points: Position[]) {
  return points.reduce((bounds, point) => bounds.extend(point as LngLatLike), new LngLatBounds());
}

export default function RouteMap({ trip }: { trip: Itinerary }) {
  const container = useRef<HTMLDivElement>(null);
  const [drawn, setDrawn] = useState<Itinerary>();
  useEffect(() => {
    const route = routeOf(trip);
    const path = route.features.flatMap(({ geometry }) => geometry.coordinates);
    const middle: Position | undefined = path[path.length >> 2];
    const pins = placesOf(trip).map((pin) => ({ ...pin, at: middle ? near(pin.at, middle) : pin.at }));
    const toured = pins.filter(({ name }) => trip.days.some(({ place }) => place.name === name));
    const whole = boundsOf([...path, ...pins.map(({ at }) => at)]);
    // Beside a long flight the towns of a tour would be one dot, so they are shown first.
    const bounds = toured.length > 1 ? boundsOf(toured.map(({ at }) => at)) : whole;
    let land: MultiPolygon | FeatureCollection = NOTHING;
    const map = new MapLibre({
      container: container.current as HTMLElement,
      style: styleOf(route, land),
      bounds,
      fitBoundsOptions: FIT,
      maxZoom: TILES ? 18 : 8,
      attributionControl: false,
      cooperativeGestures: true,
      dragRotate: false,
      // Without this, the map prints blank.
      canvasContextAttributes: { preserveDrawingBuffer: true },
      locale: {
        "Map.Title": t("map.title"),
        "NavigationControl.ZoomIn": t("map.zoomIn"),
        "NavigationControl.ZoomOut": t("map.zoomOut"),
        "CooperativeGesturesHandler.WindowsHelpText": t("map.scroll", { key: "Ctrl" }),
        "CooperativeGesturesHandler.MacHelpText": t("map.scroll", { key: "⌘" }),
        "CooperativeGesturesHandler.MobileHelpText": t("map.fingers"),
      },
    });
    map.on("resize", () => map.fitBounds(bounds, FIT));
    map.addControl(new NavigationControl({ showCompass: false }));
    const labels = pins.flatMap((pin) => markerOf(pin).addTo(map).getElement().querySelector("span") ?? []);
    map.on("idle", () => {
      spread(labels);
      map.getCanvas().classList.toggle("dark", !TILES && isDark());
    });
    void Promise.all([loadCountries(), map.once("style.load")]).then(([countries]) => {
      void map.getSource<GeoJSONSource>("land")?.setData((land = countries));
      map.once("idle", () => setDrawn(trip));
    });
    const unwatch = watchTheme(() => map.setStyle(styleOf(route, land)));
    return () => {
      unwatch();
      map.remove();
    };
  }, [trip]);
  return (
    <>
      <div ref={container} aria-busy={drawn !== trip} />
      <p className="credit">{(TILES && setting("credit")) || "Natural Earth"}</p>
    </>
  );
}
