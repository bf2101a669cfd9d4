"""A ray caster for boxes and capsules, with textures, one point light and a shadow map."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.geometry import Size
from nightmoves.core.jit import compile_kernel
from nightmoves.simulation.camera import Camera
from nightmoves.simulation.geometry import Solid, Z, rotate_points
from nightmoves.simulation.materials import MIP_LEVEL_COUNT, TEXTURE_SIZE, get_texture_bank
from nightmoves.simulation.world import World
from nightmoves.video.frames import LUMA_WEIGHTS

_SKY_RADIANCE = 0.02
_NEAR_DEPTH = np.float32(0.05)
"""The near clipping distance, in metres."""
_FAR_DEPTH = np.float32(1e4)
"""The depth in metres of pixels where no solid is hit."""
_UNIT_BOX_CORNERS = np.array(list(product((-1, 1), repeat=3)), np.float64)
f32 = np.float32


@dataclass(frozen=True)
class Rendering:
    """The buffers of one rendered frame, before exposure."""

    frame_index: int
    radiance: Array
    """Linear values of about 0 to 1, with shape (height, width, 3) or (height, width)."""
    depth: Array
    solid_indices: Array
    """(height, width): the index of the nearest solid, or the solid count if none is hit."""
    _view: _View

    def compute_silhouette_area(self, solid_mask: Array) -> int:
        """Count the pixels of the solids in `solid_mask`, ignoring occlusion and image bounds."""
        return self._view.compute_silhouette_area(self.frame_index, solid_mask)


def render_world(world: World, size: Size, *, colour: bool = True) -> Iterator[Rendering]:
    """Render each frame of `world` at `size`, in RGB or, if `colour` is false, as luma."""
    solids = world.solids
    camera = world.camera
    lamp = world.lamp
    shadow_casters = [solid for solid in solids if solid.casts_shadow] or solids[:1]
    view = _View(solids, camera, size)
    shadow_view = _View(shadow_casters, lamp, (world.shadow_pixels,) * 2)
    surface_parameters = np.array(
        [
            (
                *solid.radii,
                material.texture,
                TEXTURE_SIZE / material.tile_metres,
                material.contrast,
                not solid.casts_shadow,
            )
            for solid in solids
            for material in [solid.material]
        ],
        f32,
    )
    palette = np.array([solid.material.colour for solid in solids] + [(_SKY_RADIANCE,) * 3], f32)
    palette = palette if colour else palette @ LUMA_WEIGHTS
    local_lamp_positions = view.to_local(lamp.position)
    world_to_lamp = lamp.rotation.swapaxes(1, 2)
    lamp_rays = (world_to_lamp @ camera.rotation).astype(f32)
    lamp_origin = rotate_points(world_to_lamp, camera.position - lamp.position).astype(f32)
    shading = np.empty(size[::-1], f32)
    for frame_index, exposure in enumerate(world.exposure):
        depth, solid_indices = view.trace_frame(frame_index)
        shadow_depth, _ = shadow_view.trace_frame(frame_index)
        _compute_shading(
            depth,
            solid_indices,
            view.focal_length,
            view.rays[frame_index],
            view.origins[frame_index],
            view.half_lengths,
            surface_parameters,
            get_texture_bank(),
            local_lamp_positions[frame_index],
            f32(world.ambient),
            shadow_depth,
            shadow_view.focal_length,
            lamp_rays[frame_index],
            lamp_origin[frame_index],
            shading,
        )
        radiance: Array = (palette * f32(exposure)).take(solid_indices, axis=0)
        radiance *= shading[..., None] if colour else shading
        radiance = cv2.GaussianBlur(radiance, (3, 3), 0.6)  # lens blur
        yield Rendering(frame_index, radiance, depth, solid_indices, view)


class _View:
    """Per-frame transforms from one camera's rays to each solid's local coordinates.

    In local coordinates each solid is a unit box or a capsule of unit radius. A negative value in
    `half_lengths` marks a box.
    """

    def __init__(self, solids: list[Solid], camera: Camera, size: Size) -> None:
        radii = np.array([solid.radii for solid in solids])
        half_lengths = np.array([solid.half_length for solid in solids])
        axes = np.stack([solid.rotation for solid in solids], axis=1)
        self._centres = np.stack([solid.centre for solid in solids], axis=1)
        self._to_unit = axes.swapaxes(2, 3) / radii[..., None]
        self.focal_length = f32(camera.focal_length * size[1])
        self.origins = self.to_local(camera.position)
        self.rays = (self._to_unit @ camera.rotation[:, None]).astype(f32)
        is_box = np.array([solid.shape == "box" for solid in solids])
        self.half_lengths = np.where(is_box, -1, half_lengths / radii[:, Z]).astype(f32)
        self._size = size

        radii[:, Z] += half_lengths
        corners = (_UNIT_BOX_CORNERS * radii[:, None]) @ axes.swapaxes(2, 3)
        corners += (self._centres - camera.position[:, None])[:, :, None]
        corners = corners @ camera.rotation[:, None]
        pixels = corners[..., :2] / np.maximum(corners[..., 2:], 1e-4) * self.focal_length
        pixels += np.array(size) / 2
        bounds = np.concatenate([pixels.min(2), pixels.max(2) + 1], axis=-1)
        behind_camera = corners[..., Z] < _NEAR_DEPTH
        # Silhouettes are measured up to one image size beyond each edge.
        limits = -np.array(size * 2), 2 * np.array(size * 2)
        bounds[behind_camera.any(2)] = (*limits[0][:2], *limits[1][:2])
        bounds[behind_camera.all(2)] = 0
        self._bounds = np.floor(np.clip(bounds, *limits)).astype(np.int32)

    def to_local(self, points: FloatArray) -> FloatArray:
        """Transform (frames, 3) world points to (frames, solids, 3) local coordinates."""
        return rotate_points(self._to_unit, points[:, None] - self._centres).astype(f32)

    def trace_frame(self, frame_index: int) -> tuple[Array, Array]:
        """Return the depth buffer and the solid index buffer of one frame."""
        bounds = np.clip(self._bounds[frame_index], 0, self._size * 2).astype(np.int32)
        return self._cast_rays(
            self.rays[frame_index], self.origins[frame_index], self.half_lengths, bounds, self._size
        )

    def compute_silhouette_area(self, frame_index: int, solid_mask: Array) -> int:
        bounds = self._bounds[frame_index, solid_mask]
        corner = bounds[:, :2].min(0)
        window = bounds[:, 2:].max(0) - corner
        # Shear the rays to centre the image on the solids' bounding box.
        shear = np.eye(3, dtype=f32)
        shear[:Z, Z] = (corner + (window - self._size) / 2) / self.focal_length
        rays = self.rays[frame_index, solid_mask] @ shear
        origins = self.origins[frame_index, solid_mask]
        bounds -= np.tile(corner, 2)
        _, solid_indices = self._cast_rays(
            rays, origins, self.half_lengths[solid_mask], bounds, window.tolist()
        )
        return int(np.count_nonzero(solid_indices < len(rays)))

    def _cast_rays(
        self, rays: Array, origins: Array, half_lengths: Array, bounds: Array, size: Size
    ) -> tuple[Array, Array]:
        depth = np.empty(size[::-1], f32)
        solid_indices = np.empty(size[::-1], np.int32)
        _fill_depth_buffer(
            rays, origins, half_lengths, bounds, self.focal_length, depth, solid_indices
        )
        return depth, solid_indices


@compile_kernel
def _compute_box_depth(ox: f32, oy: f32, oz: f32, dx: f32, dy: f32, dz: f32) -> f32:
    """Intersect the ray o + depth × d with the unit box by the slab method."""
    ix = f32(1) / (dx + f32(1e-12))
    iy = f32(1) / (dy + f32(1e-12))
    iz = f32(1) / (dz + f32(1e-12))
    entry_depth = max(max(-ox * ix - abs(ix), -oy * iy - abs(iy)), -oz * iz - abs(iz))
    exit_depth = min(min(-ox * ix + abs(ix), -oy * iy + abs(iy)), -oz * iz + abs(iz))
    return entry_depth if entry_depth < exit_depth else _FAR_DEPTH


@compile_kernel
def _compute_capsule_depth(
    ox: f32, oy: f32, oz: f32, dx: f32, dy: f32, dz: f32, half_length: f32
) -> f32:
    """Intersect the ray o + depth × d with a capsule of unit radius along z."""
    # Intersect the infinite cylinder, clamp the hit's z to the cylindrical section, and
    # intersect the unit sphere centred at that z.
    a, b, c = dx * dx + dy * dy + f32(1e-12), ox * dx + oy * dy, ox * ox + oy * oy - f32(1)
    cylinder_depth = (-b - np.sqrt(max(b * b - a * c, f32(0)))) / a
    oz -= min(max(oz + cylinder_depth * dz, -half_length), half_length)
    a, b, c = a + dz * dz, b + oz * dz, c + oz * oz
    discriminant = b * b - a * c
    return (-b - np.sqrt(max(discriminant, f32(0)))) / a if discriminant > 0 else _FAR_DEPTH


@compile_kernel
def _fill_depth_buffer(
    rays: Array,
    origins: Array,
    half_lengths: Array,
    bounds: Array,
    focal_length: f32,
    depth: Array,
    solid_indices: Array,
) -> None:
    """Write each pixel's nearest hit to `depth` and `solid_indices` (`len(rays)` for a miss)."""
    height, width = depth.shape
    depth[:] = _FAR_DEPTH
    solid_indices[:] = len(rays)
    column_slopes = ((np.arange(width) + 0.5 - width / 2) / focal_length).astype(f32)
    for index in range(len(rays)):
        ray_matrix, half_length = rays[index], half_lengths[index]
        ox, oy, oz = origins[index]
        left, top, right, bottom = bounds[index]
        mx, my, mz = ray_matrix[0, 0], ray_matrix[1, 0], ray_matrix[2, 0]
        for y in range(top, bottom):
            v = f32(y + 0.5 - height / 2) / focal_length
            bx = ray_matrix[0, 1] * v + ray_matrix[0, 2]
            by = ray_matrix[1, 1] * v + ray_matrix[1, 2]
            bz = ray_matrix[2, 1] * v + ray_matrix[2, 2]
            us = column_slopes[left:right]
            row_depths = depth[y, left:right]
            row_indices = solid_indices[y, left:right]
            for x in range(len(us)):
                dx, dy, dz = mx * us[x] + bx, my * us[x] + by, mz * us[x] + bz
                if half_length < 0:
                    hit_depth = _compute_box_depth(ox, oy, oz, dx, dy, dz)
                else:
                    hit_depth = _compute_capsule_depth(ox, oy, oz, dx, dy, dz, half_length)
                is_nearer = (hit_depth > _NEAR_DEPTH) & (hit_depth < row_depths[x])
                row_depths[x] = hit_depth if is_nearer else row_depths[x]
                row_indices[x] = np.int32(index) if is_nearer else row_indices[x]


@compile_kernel
def _compute_shading(
    depth: Array,
    solid_indices: Array,
    focal_length: f32,
    rays: Array,
    origins: Array,
    half_lengths: Array,
    surface_parameters: Array,
    textures: Array,
    local_lamp_positions: Array,
    ambient: f32,
    shadow_depth: Array,
    shadow_focal_length: f32,
    lamp_rays: Array,
    lamp_origin: Array,
    shading: Array,
) -> None:
    """Write texture times illumination for each pixel to `shading`.

    The columns of `surface_parameters` are three radii, the texture index, texels per metre, the
    texture contrast, and whether the solid receives shadows.
    """
    height, width = depth.shape
    shadow_pixels = len(shadow_depth)
    zero = f32(0)
    one = f32(1)
    pixel_slope = f32(1) / focal_length
    for y in range(height):
        v = f32(y + 0.5 - height / 2) * pixel_slope
        for x in range(width):
            i, z = solid_indices[y, x], depth[y, x]
            if i == len(rays):
                shading[y, x] = 1
                continue
            u = f32(x + 0.5 - width / 2) * pixel_slope
            px = origins[i, 0] + z * (rays[i, 0, 0] * u + rays[i, 0, 1] * v + rays[i, 0, 2])
            py = origins[i, 1] + z * (rays[i, 1, 0] * u + rays[i, 1, 1] * v + rays[i, 1, 2])
            pz = origins[i, 2] + z * (rays[i, 2, 0] * u + rays[i, 2, 1] * v + rays[i, 2, 2])
            rx = surface_parameters[i, 0]
            ry = surface_parameters[i, 1]
            rz = surface_parameters[i, 2]
            lx = (local_lamp_positions[i, 0] - px) * rx
            ly = (local_lamp_positions[i, 1] - py) * ry
            lz = (local_lamp_positions[i, 2] - pz) * rz
            half_length = half_lengths[i]
            texel_footprint = z * pixel_slope * surface_parameters[i, 4]
            if half_length >= 0:
                nx, ny, nz = px / rx, py / ry, (pz - min(max(pz, -half_length), half_length)) / rz
                incidence = (nx * lx + ny * ly + nz * lz) / np.sqrt(nx * nx + ny * ny + nz * nz)
                s, t = px * rx * f32(0.6) + py * ry, pz * rz + px * rx * f32(0.5)
            elif abs(pz) >= max(abs(px), abs(py)):
                incidence = lz * pz
                s = px * rx
                t = py * ry
                texel_footprint = texel_footprint * f32(2)
            elif abs(px) >= abs(py):
                incidence, s, t = lx * px, py * ry, pz * rz
            else:
                incidence, s, t = ly * py, px * rx, pz * rz
            distance = np.sqrt(lx * lx + ly * ly + lz * lz)
            direct = max(incidence, zero) * f32(12) / (distance * (f32(4) + distance))

            if surface_parameters[i, 6] and direct > 0:
                m, o = lamp_rays, lamp_origin
                sz = o[2] + z * (m[2, 0] * u + m[2, 1] * v + m[2, 2])
                scale = shadow_focal_length / max(sz, _NEAR_DEPTH)
                centre = f32(shadow_pixels / 2)
                sx = (o[0] + z * (m[0, 0] * u + m[0, 1] * v + m[0, 2])) * scale + centre
                sy = (o[1] + z * (m[1, 0] * u + m[1, 1] * v + m[1, 2])) * scale + centre
                in_shadow_map = 0 <= sx < shadow_pixels and 0 <= sy < shadow_pixels
                if in_shadow_map and shadow_depth[np.uint32(sy), np.uint32(sx)] < sz - f32(0.2):
                    direct *= f32(0.4)

            mip_level = 0
            while texel_footprint > f32(1.5) and mip_level < MIP_LEVEL_COUNT - 1:
                texel_footprint = texel_footprint * f32(0.5)
                mip_level = mip_level + 1
            s = s * surface_parameters[i, 4] + f32(37 * i)
            t = t * surface_parameters[i, 4] + f32(59 * i)
            s0, t0 = np.floor(s), np.floor(t)
            column = np.uint32(int(s0) & (TEXTURE_SIZE - 1))
            row = np.uint32(int(t0) & (TEXTURE_SIZE - 1))
            right, below = np.uint32(column + 1), np.uint32(row + 1)
            tile = np.uint32(surface_parameters[i, 3])
            k = np.uint32(mip_level)
            s, t = s - s0, t - t0
            upper = textures[tile, k, row, column] * (one - s) + textures[tile, k, row, right] * s
            lower = (
                textures[tile, k, below, column] * (one - s) + textures[tile, k, below, right] * s
            )
            texture_gain = one + f32(0.5) * surface_parameters[i, 5] * (upper + (lower - upper) * t)
            shading[y, x] = texture_gain * texture_gain * (ambient + (one - ambient) * direct)
