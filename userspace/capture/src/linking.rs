//! The built eBPF object: its maps are created, and its code is pointed at them.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use adit_abi::Settings;
use aya::maps::MapData;
use aya_obj::btf::BtfFeatures;
use aya_obj::maps::bpf_map_def;
use aya_obj::{EbpfSectionKind, Map, Object};

use crate::error::os_error;
use crate::kernel::bpf;
use crate::kernel::bpf_map::RawMap;

/// Built from `ebpf/` by `cargo xtask build-ebpf`.
const OBJECT: &[u8] = aya::include_bytes_aligned!("../bpf/adit.bpf.o");

/// Its programs are ready to be loaded.
pub(crate) struct Linked {
    pub(crate) object: Object,
    pub(crate) btf: OwnedFd,
    pub(crate) maps: HashMap<String, MapData>,
}

/// It lacks only its constants.
pub(crate) struct Unlinked(Linked);

impl Unlinked {
    /// Creates the BTF and the maps that can be written. `resize` sees each plain one.
    pub(crate) fn create(resize: impl Fn(&str, &mut bpf_map_def)) -> io::Result<Self> {
        let mut object = Object::parse(OBJECT).map_err(os_error)?;
        // Linux 6.1 has all of these.
        let features = BtfFeatures::new(true, true, true, true, true, true, true, true);
        let btf = object.fixup_and_sanitize_btf(&features).map_err(os_error)?;
        let btf = bpf::load_btf(&btf.map(|btf| btf.to_bytes()).unwrap_or_default())?;

        let mut maps = HashMap::new();
        for (name, definition) in object.maps.iter_mut().filter(|(_, it)| !is_constant(it)) {
            if let Map::Legacy(map) = definition {
                resize(name, &mut map.def);
            }
            maps.insert(name.clone(), create(name, definition, &btf)?);
        }
        Ok(Self(Linked { object, btf, maps }))
    }

    /// Freezes the constants, so that the verifier folds them.
    pub(crate) fn link(self, settings: &Settings) -> io::Result<Linked> {
        let Linked { mut object, btf, mut maps } = self.0;
        let constants = [("SETTINGS", (bytemuck::bytes_of(settings), true))];
        object.patch_map_data(constants.into()).map_err(os_error)?;
        let definitions = std::mem::take(&mut object.maps);
        for (name, definition) in definitions.iter().filter(|(_, it)| is_constant(it)) {
            let map = create(name, definition, &btf)?;
            let constants = RawMap::new(&map)?;
            constants.fill(definition.data()).and_then(|()| constants.freeze())?;
            maps.insert(name.clone(), map);
        }

        let text = object.functions.keys().map(|&(section, _)| section).collect();
        let created = definitions
            .iter()
            .map(|(name, map)| (name.as_str(), maps[name].fd().as_fd().as_raw_fd(), map));
        object.relocate_maps(created, &text).map_err(os_error)?;
        object.relocate_calls(&text).map_err(os_error)?;
        Ok(Linked { object, btf, maps })
    }
}

fn is_constant(map: &Map) -> bool {
    map.section_kind() == EbpfSectionKind::Rodata
}

fn create(name: &str, definition: &Map, btf: &OwnedFd) -> io::Result<MapData> {
    MapData::create(definition.clone(), name, Some(btf.as_fd())).map_err(os_error)
}
