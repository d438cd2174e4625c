; The twin of multiply.cl, in the manner of Catalyst's compiler.
il_cs_2_0
dcl_cb cb0[15]
dcl_literal l0, 0x00000004, 0x00000001, 0x00000002, 0x00000003
call 1024;$
endmain
func 1024 ; __OpenCL_multiply_kernel
dcl_max_thread_per_group 256
dcl_raw_uav_id(11)
mov r1022.xyz0, vTidInGrp0.xyz
mov r1023.xyz0, vThreadGrpId0.xyz
imad r1021.xyz0, r1023.xyzz, cb0[1].xyzz, r1022.xyzz
iadd r1021.xyz0, r1021.xyz0, cb0[6].xyz0
iadd r1023.xyz0, r1023.xyz0, cb0[7].xyz0
dcl_literal l10, 0x00000000, 0x00000000, 0x00000000, 0x00000000; f32:i32 0
dcl_literal l11, 0x00000001, 0x00000001, 0x00000001, 0x00000001; f32:i32 1
dcl_literal l12, 0x00000003, 0x00000003, 0x00000003, 0x00000003; f32:i32 3
dcl_literal l13, 0x00000008, 0x00000008, 0x00000008, 0x00000008; f32:i32 8
dcl_cb cb1[4]
mov r1.x, cb1[0].x
mov r1.y, cb1[1].x
mov r1.z, cb1[2].x
mov r1.w, cb1[3].x
call 1027 ; multiply
ret
endfunc
;ARGSTART:__OpenCL_multiply_kernel
;uniqueid:1024
;pointer:a:double:1:1:0:uav:11:8:RO
;pointer:b:double:1:1:16:uav:11:8:RO
;pointer:c:double:1:1:32:uav:11:8:RW
;value:n:i32:1:1:48
;function:1:1027
;ARGEND:__OpenCL_multiply_kernel
func 1027 ; multiply
	mov r65, r1021.xyz0
	imul r66.x___, r65.y, r1.w
	ishl r66._y__, r66.x, l12
	iadd r66._y__, r1.x, r66.y
	ishl r66.__z_, r65.x, l12
	iadd r66.__z_, r1.y, r66.z
	ishl r66.___w, r1.w, l12
	mov r67.xy__, l10
	ilt r67.__z_, l10, r1.w
	if_logicalnz r67.z
	mov r67.__z_, r1.w
	whileloop
	mov r1010.x___, r66.y
	uav_raw_load_id(11)_cached r1011.xy__, r1010.x
	mov r68.xy__, r1011.xyxy
	mov r1010.x___, r66.z
	uav_raw_load_id(11)_cached r1011.xy__, r1010.x
	mov r68.__zw, r1011.xyxy
	dmad r67.xy__, r68.xyxy, r68.zwzw, r67.xyxy
	iadd r66._y__, r66.y, l13
	iadd r66.__z_, r66.z, r66.w
	iadd r67.__z_, r67.z, l11_neg(xyzw)
	ieq r67.___w, r67.z, l10
	break_logicalnz r67.w
	endloop
	else
	endif
	iadd r66.x___, r66.x, r65.x
	ishl r66.x___, r66.x, l12
	iadd r66.x___, r1.z, r66.x
	mov r1011, r67.xyxy
	mov r1010.x___, r66.x
	uav_raw_store_id(11) mem0.xy__, r1010.x, r1011.xyxy
	ret
endfunc
end
