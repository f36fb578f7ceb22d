/** Why a frame or photo is not used. */
export type Problem =
  | "no_face"
  | "several_faces"
  | "small"
  | "dark"
  | "burnt_out"
  | "grainy"
  | "blurred"
  | "shaken"
  | "coarse"
  | "covered"
  | "turned_away"
  | "poor_signature";

/** Which face of several is captured. With `only`, a second face is a problem. */
export type Choice = "only" | "largest" | "central";

/** Positions are in the frame's pixels, as the camera gives them: not mirrored. */
export interface Face {
  box: { x: number; y: number; width: number; height: number };
  /** The eyes, the nose tip and the mouth's corners. */
  landmarks: { x: number; y: number }[];
  /** Rough, in degrees. Positive is towards the frame's right, upwards, and clockwise. */
  pose: { yaw: number; pitch: number; roll: number };
  /** Up to 1, and 0 for a face that is refused. */
  quality: number;
}

/** What was seen in one frame or photo. It stays on the device. */
export interface Guidance {
  width: number;
  height: number;
  faces: number;
  /** The widest, if there are several. */
  face: Face | null;
  problem: Problem | null;
  /** The problem for people, with what they can do. */
  advice: string | null;
}
