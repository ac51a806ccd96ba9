// Every case of ONNX's node suite that Heddle does not pass, with the reason and with what may
// happen instead.

const named = (prefix, suffixes) => suffixes.split(/\s+/).map((suffix) => `${prefix}_${suffix}`);

const refused = (reason, cases) => ({ reason, cases, outcomes: ["unsupported"] });

export const exclusions = [
  refused(
    "ImageDecoder needs image codecs",
    named(
      "test_image_decoder_decode",
      `bmp_rgb jpeg2k_rgb jpeg_bgr jpeg_grayscale jpeg_rgb png_rgb pnm_rgb tiff_rgb webp_rgb`,
    ),
  ),
  refused(
    "RegexFullMatch needs a regular-expression engine",
    named("test_regex_full_match", "basic email_domain empty"),
  ),
  refused(
    "StringNormalizer needs locale tables",
    named(
      "test_strnormalizer",
      `export_monday_casesensintive_lower export_monday_casesensintive_nochangecase
       export_monday_casesensintive_upper export_monday_empty_output
       export_monday_insensintive_upper_twodim nostopwords_nochangecase`,
    ),
  ),
  refused("the preview domains are not part of the standard", [
    ...named(
      "test",
      `adagrad adagrad_multiple adam adam_multiple momentum momentum_multiple nesterov_momentum
       flexattention`,
    ),
    ...named(
      "test_flexattention",
      `causal_mask diff_head_sizes double fp16 gqa prob_mod relative_positional scaled score_mod
       soft_cap`,
    ),
  ]),
  {
    reason: "PyTorch and ONNX Runtime align the corners of the result, and these cases do not",
    cases: named("test_resize_downsample_scales", "linear_align_corners cubic_align_corners"),
    outcomes: ["wrong"],
  },
  {
    reason: "PyTorch and ONNX Runtime count indices within output_shape, and this case does not",
    cases: ["test_maxunpool_export_with_output_shape"],
    outcomes: ["wrong"],
  },
  {
    reason: "the expected values are draws from NumPy's random stream",
    cases: named(
      "test",
      `bernoulli bernoulli_double bernoulli_seed bernoulli_expanded bernoulli_double_expanded
       bernoulli_seed_expanded training_dropout training_dropout_default
       training_dropout_default_mask training_dropout_mask`,
    ),
    outcomes: ["wrong", "passed"],
  },
];
