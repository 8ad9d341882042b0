import type { components } from "../../api/itinerary.generated";

export type Model = components["schemas"];
export type Itinerary = Model["Itinerary"];
export type Place = Model["Place"];

export interface Ride {
  name: string;
  mode: Model["Mode"];
  from: Place;
  to: Place;
  departs: string;
  arrives: string;
}

/** Every flight and other ride, in the order that they leave. */
export function ridesOf(trip: Itinerary): Ride[] {
  const segments = trip.flights.flatMap((flight) => flight.journeys).flatMap((journey) => journey.segments);
  return [
    ...segments.map((segment): Ride => ({ ...segment, name: segment.flight, mode: "flight" })),
    ...trip.transport.map((ride) => ({ ...ride, name: ride.title ?? "" })),
  ].sort((a, b) => Date.parse(a.departs) - Date.parse(b.departs));
}
