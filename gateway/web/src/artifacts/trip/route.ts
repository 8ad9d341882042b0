import type { FeatureCollection, LineString, Position } from "geojson";
import { ridesOf, type Itinerary, type Place } from "./itinerary";

const ARC_STEPS = 96;
/** How far from its town an airport may be. */
const AIRPORT_DEGREES = 0.8;
const RADIANS = Math.PI / 180;

export interface Pin {
  name: string;
  at: Position;
  /** A town gets a label. A hotel or a sight gets a dot, which has its name in a tooltip. */
  isTown: boolean;
}

/** Moves a point by whole turns to the side of the date line where `other` is, so that no line goes round the world. */
export function near([longitude = 0, latitude = 0]: Position, [other = 0]: Position): Position {
  return [longitude + 360 * Math.round((other - longitude) / 360), latitude];
}

export function unbroken(line: Position[], start = line[0] ?? []) {
  let last = start;
  return line.map((point) => (last = near(point, last)));
}

const positionOf = ({ coordinates }: Place) =>
  coordinates ? [coordinates.longitude, coordinates.latitude] : undefined;

function isBeside({ coordinates: a }: Place, { coordinates: b }: Place) {
  return a && b && Math.hypot(a.latitude - b.latitude, a.longitude - b.longitude) < AIRPORT_DEGREES;
}

export function placesOf(trip: Itinerary): Pin[] {
  const visited = trip.days.map(({ place }) => place);
  // An airport is named in the airline's language, and would label its town a second time.
  const stops = ridesOf(trip).flatMap(({ from, to }) => [from, to]);
  const towns = [...stops.filter((stop) => !stop.code || !visited.some((town) => isBeside(stop, town))), ...visited];
  const sights = trip.days.flatMap(({ activities }) => activities.flatMap(({ place }) => place ?? []));
  const spots = [...trip.stays.map(({ name, place }) => ({ ...place, name })), ...sights];
  const pins = (places: Place[], isTown: boolean) =>
    places.flatMap((place) => {
      const at = positionOf(place);
      return at ? [{ name: place.name, at, isTown }] : [];
    });
  return [...new Map([...pins(spots, false), ...pins(towns, true)].map((pin) => [pin.name, pin])).values()];
}

/** The shortest way over the globe: points between two unit vectors, pushed back out to the surface. */
function arc(from: Position, to: Position) {
  const vector = ([longitude = 0, latitude = 0]: Position) => {
    const [east, north] = [longitude * RADIANS, latitude * RADIANS];
    return [Math.cos(north) * Math.cos(east), Math.cos(north) * Math.sin(east), Math.sin(north)];
  };
  const [start, end] = [vector(from), vector(to)];
  return Array.from({ length: ARC_STEPS + 1 }, (_, step) => {
    const [x = 0, y = 0, z = 0] = start.map((part, axis) => part + (((end[axis] ?? 0) - part) * step) / ARC_STEPS);
    return [Math.atan2(y, x) / RADIANS, Math.atan2(z, Math.hypot(x, y)) / RADIANS];
  });
}

export function routeOf(trip: Itinerary): FeatureCollection<LineString> {
  let last: Position | undefined;
  const features = ridesOf(trip).flatMap((ride) => {
    const [from, to] = [positionOf(ride.from), positionOf(ride.to)];
    if (!from || !to) return [];
    const coordinates = unbroken(arc(from, to), last);
    last = coordinates.at(-1);
    return [{ type: "Feature", properties: {}, geometry: { type: "LineString", coordinates } } as const];
  });
  return { type: "FeatureCollection", features };
}
