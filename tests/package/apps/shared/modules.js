import * as heddle from "heddle";
import * as generate from "heddle/generate";
import * as media from "heddle/media";
import * as nn from "heddle/nn";
import * as ort from "heddle/ort";

export const modules = { heddle, generate, media, ort, nn };
