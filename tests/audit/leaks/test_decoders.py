import numpy as np
import pytest
from scipy import ndimage

from pyprivface import Profile
from pyprivface.audit.leaks.channel import Channel
from pyprivface.audit.leaks.linear import LinearDecoder, linear_psnr, rebuild_from_signatures
from pyprivface.audit.leaks.quality import as_pixels, psnr, ssim


@pytest.fixture(scope="module")
def known(orl):
    return orl[1].crops[:300:5]


@pytest.fixture(scope="module")
def unknown(orl):
    return orl[1].crops[300::10]


def mean_face_psnr(known, unknown):
    return psnr(np.broadcast_to(as_pixels(known.mean(0)), unknown.shape), unknown).mean()


def test_the_reference_setting_of_dctdp_is_exposed(known, unknown):
    tint = np.array([1, 0.8, 0.6])
    known, unknown = as_pixels(known[::4] * tint), as_pixels(unknown[:3] * tint)
    rebuilt = LinearDecoder(Channel.with_float_noise(0.25), known).rebuild(unknown)
    assert psnr(rebuilt, unknown, match_colour=True).min() > 35


def test_less_noise_and_more_captures_rebuild_more(orl):
    known, unknown = orl[1].crops[:300:2], orl[1].crops[300::2]  # so each gap is six deviations of the noise
    none, tight, loose = (Profile.calibrate(known, epsilon_total=e, keep=1000) for e in (20, 3000, 50_000))
    baseline, once = mean_face_psnr(known, unknown), linear_psnr(tight, known, unknown)
    assert linear_psnr(none, known, unknown) == pytest.approx(baseline, abs=0.5)
    assert baseline < once < linear_psnr(tight, known, unknown, captures=16) - 0.5
    assert linear_psnr(loose, known, unknown) > once + 1


def test_pruned_coefficients_do_not_disturb_the_decoder(known, unknown):
    full = Profile.calibrate(known, epsilon_total=50_000, keep=1000)
    fields = {
        "kept": full.kept,
        "low": full.low,
        "high": full.high,
        "span": full.span * (np.arange(1000) % 4 > 0),
    }
    pruned = Profile(layout="compact", epsilon_total=37_500, **fields)
    assert linear_psnr(pruned, known, unknown) > mean_face_psnr(known, unknown) + 1


def test_drawing_inverts_the_compact_transform(unknown):
    channel = Channel.with_float_noise(1, "compact")
    blocks = unknown.reshape(-1, 14, 8, 14, 8, 3)
    without_dc = blocks - blocks.mean((2, 4), keepdims=True)
    assert np.allclose(channel.draw(channel.clean(unknown)), without_dc.reshape(unknown.shape), atol=0.01)


def test_a_signature_gives_away_what_it_holds(known, unknown):
    def thumbnails(crops):
        return crops.reshape(-1, 7, 16, 7, 16, 3).mean((2, 4, 5)).reshape(len(crops), -1)

    rebuilt = rebuild_from_signatures(thumbnails(known), known, thumbnails(unknown))
    assert psnr(rebuilt, unknown).mean() > mean_face_psnr(known, unknown) + 2


def test_psnr_and_ssim_follow_their_definitions(unknown):
    x, y = unknown[:1] // 2, unknown[1:2]
    assert psnr(x + 5, x) == pytest.approx(20 * np.log10(255 / 5))
    assert psnr(x + 5, x, match_colour=True) == 100

    def local(image):
        return ndimage.gaussian_filter(image, (1.5, 1.5, 0), truncate=3.5)[5:-5, 5:-5]

    a, b = x[0] / 255, y[0] / 255
    ma, mb = local(a), local(b)
    va, vb, shared = local(a * a) - ma**2, local(b * b) - mb**2, local(a * b) - ma * mb
    expected = (2 * ma * mb + 1e-4) * (2 * shared + 9e-4) / ((ma**2 + mb**2 + 1e-4) * (va + vb + 9e-4))
    assert ssim(x, y) == pytest.approx(expected.mean(), abs=1e-4)
