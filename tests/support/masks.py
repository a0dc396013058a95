"""Masks in the forms that people save, and a short way to score arrays."""

import gzip
import io

import nibabel
import numpy as np
from PIL import Image
from scipy import ndimage

from evalledger.commitments.digests import digest_of
from evalledger.verify.lifecycle.manifest import Manifest, resolve
from evalledger.verify.tasks.interface import Candidate
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.masks.conversion import mask_of
from evalledger.verify.tasks.masks.runs import encode_mask
from evalledger.verify.tasks.registry import task_of
from support.regions import npy


def blobs(seed, shape, labels=3, smooth=1.5):
    fields = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(labels + 1, *shape)), smooth, axes=range(1, len(shape) + 1)
    )
    return fields.argmax(axis=0).astype(np.uint8)


def nifti(array, spacing=(1, 1, 1), affine=None, *, kind=nibabel.Nifti1Image, **keys):
    return gzip.compress(kind(array, np.diag([*spacing, 1.0]) if affine is None else affine, **keys).to_bytes())


def png(array, palette=None, **options):
    image, stream = Image.fromarray(array), io.BytesIO()
    if palette is not None:
        image.putpalette(palette)
    image.save(stream, "PNG", **options)
    return stream.getvalue()


def settled(masks):
    """From arrays, or the bytes of NIfTI files, by case."""
    named = {case: ("a.nii.gz", m) if isinstance(m, bytes) else ("a.npy", npy(m)) for case, m in masks.items()}
    return {f"{case}/mask.rle": encode_mask(mask_of(*file)) for case, file in named.items()}


def rules_for(cases, **keys):
    items = Items.of(cases)
    return resolve(Manifest("b", "masks", **keys), items=digest_of(items.data), item_count=len(items)), items


def measured(truth, predicted, **keys):
    rules, items = rules_for(truth, **keys)
    return task_of(rules).scorer(rules, items, settled(truth)).score(Candidate(settled(predicted))).measurement
